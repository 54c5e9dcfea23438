"""Processor time and peak memory at a usual size and at ten times that.

    python -m benchmarks.growth [descriptions] [configs] [files] [servers] [documents] [imports]

It exits with 1 if a cost grows more than 15-fold. Each kind of input comes in an ordinary shape, and text also in
awkward ones, which repeat something that nearly matches a pattern.

The first three groups call one function, and give the best of three runs and the memory that Python allocates.
The others run the product with no embedding model, and give its cost, with its children's, beyond that of a run
with nothing to load.
"""

import argparse
import gc
import json
import random
import resource
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.documents.model import Document
from mcp_hub_mcp.documents.worker import outcome_of
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.checker import ListingIndex, check
from mock_hub import MockHub, running
from tests.support.product import Product, run

MAX_GROWTH = 15
DIGITS_AS_LETTERS = str.maketrans("0123456789", "bakemilosu")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# A cost below these is lost in noise, so growth is counted from them.
CALL_NOISE = Cost(0.002, 0.1)
PROCESS_NOISE = Cost(0.5, 10)


class Case(NamedTuple):
    name: str
    size: int  # the usual one
    measure: Callable[[int], Cost]
    noise: Cost = CALL_NOISE


def cost_of_call(call: Callable[[], object]) -> Cost:
    runs = []
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        call()
        runs.append(time.process_time() - started)
    tracemalloc.start()  # in a run of its own, since tracing is slow
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return Cost(min(runs), peak / 1e6)


def cost_of_children(work: Callable[[], None]) -> Cost:
    """What the processes cost that `work` starts and waits for."""
    resident = [0, 0]
    finished = threading.Event()

    def sample() -> None:
        while not finished.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                resident.append(sum(child.memory_info().rss for child in children))

    def seconds_so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    sampler, before = threading.Thread(target=sample), seconds_so_far()
    sampler.start()
    try:
        work()
    finally:
        finished.set()
        sampler.join()
    # The peak must last two samples: between fork and exec, a child counts its parent's memory again.
    peak = max(map(min, pairwise(resident)))
    return Cost(seconds_so_far() - before, peak / 1e6)


def process_case(name: str, size: int, work: Callable[[Path, int], None]) -> Case:
    """`work(folder, count)` runs the product on that many items."""

    def total(count: int) -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            return cost_of_children(partial(work, Path(folder), count))

    base = min(total(1), total(1))

    def beyond_base(count: int) -> Cost:
        cost = total(count)
        return Cost(cost.seconds - base.seconds, cost.megabytes - base.megabytes)

    return Case(name, size, beyond_base, PROCESS_NOISE)


def wait_until_indexed(product: Product) -> None:
    """Asks seldom, since each answer costs the product processor time that would count as growth."""
    deadline = time.monotonic() + 900
    while product.get("/ready").json()["indexing"]:
        assert time.monotonic() < deadline, product.log
        time.sleep(1)


def sentence(seed: int, words: int) -> str:
    """Made-up words, of which a few are common and most are rare."""
    chance = random.Random(seed)
    numbers = (int(30_000 ** chance.random()) for _ in range(words))
    return " ".join(f"{number:03}" for number in numbers).translate(DIGITS_AS_LETTERS) + "."


def repeated(piece: str, length: int) -> str:
    return piece * (length // len(piece))


def descriptions() -> Iterator[Case]:
    """One Hub record. The larger size is the most of a description that is kept."""
    pieces = {
        "prose": "Searches the wiki. Set WIKI_TOKEN=<your token>, or see https://wiki.example.com/help.\n",
        "labels": "key ",
        "labels with no word": "키",
        "assignments": "key=a,",
        "nested assignments": "url=",
        "logins": "a://a:@",
        "references": "key=${a}",
        "random strings": "aB3dE5gH7jK9mN1p/",
        "combining marks": "\u0316\u0301",
        "config starts": '\n{"mcpServers": ',
    }

    shapes: dict[str, Callable[[int], str]] = {
        **{name: partial(repeated, piece) for name, piece in pieces.items()},
        "capitals": lambda length: "A" * (length - 2) + "a1",
        "spaces after a scheme": lambda length: "auth='Bearer" + " " * (length - 16) + "a a'",
    }

    def measure(shape: Callable[[int], str], length: int) -> Cost:
        record = {"id": 1, "name": "Wiki", "status": "approved", "description": shape(length)}
        return cost_of_call(partial(read_listing, record))

    for name, shape in shapes.items():
        yield Case(f"Description characters: {name}", 10_000, partial(measure, shape))


def configs() -> Iterator[Case]:
    """One check. The larger sizes are close to the limits on a file and on its entries."""

    def with_entry(**entry: Any) -> str:
        return json.dumps({"mcpServers": {"wiki": {"command": "npx", "args": ["-y", "wiki"]} | entry}})

    def with_servers(count: int) -> str:
        entries = ({"command": "npx", "env": {"API_KEY": f"Zq8{n}Lm9Tk4Rb7"}} for n in range(count))
        return json.dumps({"mcpServers": {f"wiki-{n}": entry for n, entry in enumerate(entries)}})

    def with_variables(count: int, value: str, **entry: Any) -> str:
        return with_entry(env={f"V{n}_KEY": value.format(n) for n in range(count)}, **entry)

    shapes: dict[str, tuple[int, Callable[[int], str]]] = {
        "servers": (10, with_servers),
        "other settings": (2000, lambda count: json.dumps({f"setting{n}": n for n in range(count)})),
        "projects": (2000, lambda count: json.dumps({"projects": {f"/p/{n}": {} for n in range(count)}})),
        "comments": (9000, lambda count: "/**/\n" * count + with_entry()),
        "TOML tables": (2500, lambda count: "".join(f"[t{n}]\na = 1\n" for n in range(count))),
        "YAML keys": (400, lambda count: "".join(f"key{n}: 1\n" for n in range(count))),
        "arguments": (300, lambda count: with_entry(args=["-a"] * count)),
        "secrets": (60, partial(with_variables, value="Zq8{}Lm9Tk")),
        "references": (70, partial(with_variables, value="${{A{}}}")),
        "container variables": (100, partial(with_variables, value="1", command="docker", args=["run", "x"])),
        "characters of a URL": (1900, lambda count: with_entry(args=[repeated("a://", count)])),
        "characters of a package": (1900, lambda count: with_entry(args=[repeated("a:", count) + "/"])),
    }

    def measure(shape: Callable[[int], str], count: int) -> Cost:
        return cost_of_call(partial(check, shape(count), CLIENTS["cursor"], ListingIndex(()), "linux"))

    for name, (size, shape) in shapes.items():
        yield Case(f"Config: {name}", size, partial(measure, shape))


def files() -> Iterator[Case]:
    """Parsing one document of an awkward shape."""
    shapes: dict[str, Callable[[int], str]] = {
        "links.html": lambda count: '<a href="page.html">A link</a> ' * count,
        "pictures.html": lambda count: '<img alt="A picture"> ' * count,
        "hidden.html": lambda count: "<b>Shown</b><script>hidden()</script>" * count,
        "numbered.html": lambda count: "<ol>" + "<li>An item" * count,
        "header-rows.html": lambda count: "<table><thead>" + "<tr><td>a<td>b" * count,
        "row-groups.html": lambda count: "<table>" + "<tbody><tr><td>a<td>b</tbody>" * count,
        "spanning.html": lambda count: f"<table><tr><td rowspan={count}>a" + "<tr><td>b" * count,
        "wide.html": lambda count: "<table><tr><td rowspan=2>a" + "<td>b" * count,
        "headings.md": lambda count: "# A heading\n\nText\n\n" * count,
        "marks.txt": lambda count: "a" + "\u0316\u0301" * 10 * count,
        "records.csv": lambda count: "Part,Price\n" + "bolt,15\n" * count,
        "gaps.csv": lambda count: "Part,Note\n" + "bolt,old\nnut,new\n\n" * count,
        "quotes.csv": lambda count: "Part,Note\n" + 'bolt,"open\n' * count,
        "reopened-quotes.csv": lambda count: "Part,Note\n" + 'bolt","open\n' * count,
    }

    def measure(name: str, count: int) -> Cost:
        def parse() -> None:
            outcome = outcome_of(file.parent, file)
            assert isinstance(outcome, Document), outcome

        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder).resolve() / name
            file.write_text(shapes[name](count), encoding="utf-8")
            return cost_of_call(parse)

    for name in shapes:
        yield Case(f"Items in {name}", 1000, partial(measure, name))


def servers() -> Iterator[Case]:
    def record(number: int) -> dict[str, Any]:
        entry = {"command": "npx", "args": ["-y", f"wiki-{number}"], "env": {"API_KEY": "<your key>"}}
        return {
            "id": number,
            "name": f"Wiki {number}",
            "description": sentence(number, 50),
            "config": {"mcpServers": {"wiki": entry}},
        }

    def load_and_search(folder: Path, count: int) -> None:
        hub = MockHub([record(number) for number in range(1, count + 1)])
        with running(hub) as url, Product(folder, MCP_HUB_URL=url) as product:
            wait_until_indexed(product)
            assert product.call("list_mcp_servers")["structuredContent"]["total"] == count
            assert not product.call("search_mcp_servers", query=sentence(1, 5)).get("isError")

    yield process_case("Servers, loaded and searched", 1000, load_and_search)


def documents() -> Iterator[Case]:
    def read_and_search(folder: Path, count: int) -> None:
        (folder / "docs").mkdir()
        for number in range(count):
            text = f"# Note {number}\n\n{sentence(number, 600)}"
            (folder / "docs" / f"{number}.md").write_text(text, encoding="utf-8")
        with Product(folder, "--toolsets=docs", DATA_DIR=folder / "docs") as product:
            wait_until_indexed(product)
            assert product.call("list_documents")["structuredContent"]["total_documents"] == count
            assert not product.call("rag_search", query=sentence(0, 5)).get("isError")

    yield process_case("Documents, read and searched", 300, read_and_search)


def imports() -> Iterator[Case]:
    def import_memories(key: str, folder: Path, count: int) -> None:
        lines = (json.dumps({"key": key.format(n), "content": sentence(n, 30)}) for n in range(count))
        result = run(folder, "memory", "import", input="\n".join(lines))
        assert result.returncode == 0, result.stderr

    yield process_case("Imported memories", 5000, partial(import_memories, "note-{}"))
    yield process_case("Imported values of one key", 5000, partial(import_memories, "note"))


GROUPS = {group.__name__: group for group in (descriptions, configs, files, servers, documents, imports)}


def report(case: Case) -> float:
    """Prints the case's row, and returns the greater growth of its two costs."""
    small, large = case.measure(case.size), case.measure(10 * case.size)
    time_growth = large.seconds / max(small.seconds, case.noise.seconds)
    memory_growth = large.megabytes / max(small.megabytes, case.noise.megabytes)
    print(
        f"| {case.name} | {case.size:,} "
        f"| {small.seconds * 1e3:,.0f} | {large.seconds * 1e3:,.0f} | {time_growth:.1f} "
        f"| {small.megabytes:.1f} | {large.megabytes:.1f} | {memory_growth:.1f} |",
        flush=True,
    )
    return max(time_growth, memory_growth)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="all of them by default")
    names = parser.parse_args().groups or list(GROUPS)
    if unknown := set(names) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")

    print("| Input | Usual size | CPU ms | at 10× | Growth | MB | at 10× | Growth |\n" + "|---" * 8 + "|")
    too_steep = [case.name for name in names for case in GROUPS[name]() if report(case) > MAX_GROWTH]
    if too_steep:
        print(f"\nOver {MAX_GROWTH}-fold: {'; '.join(too_steep)}.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
