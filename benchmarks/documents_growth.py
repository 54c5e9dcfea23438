"""The processor time to parse files of awkward shapes, at one size and at ten times that.

    python benchmarks/documents_growth.py

It exits with 1 if a cost grows more than 15-fold.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from mcp_hub_mcp.documents.model import Document
from mcp_hub_mcp.documents.worker import outcome_of

SIZE = 1000
MAX_GROWTH = 15

# By file name: its content for a given number of items.
SHAPES: dict[str, Callable[[int], str]] = {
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
}


def seconds_to_parse(file: Path, content: str) -> float:
    """The best of three runs."""
    file.write_text(content, encoding="utf-8")
    runs = []
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        outcome = outcome_of(file.parent, file)
        runs.append(time.process_time() - started)
        assert isinstance(outcome, Document), outcome
    return min(runs)


def main() -> int:
    print(f"| File | {SIZE:,} items | {10 * SIZE:,} items | Growth |\n|---|---|---|---|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name, content in SHAPES.items():
            file = Path(folder).resolve() / name
            small, large = (seconds_to_parse(file, content(count)) for count in (SIZE, 10 * SIZE))
            worst = max(worst, large / small)
            print(
                f"| {name} | {small * 1e3:.0f} ms | {large * 1e3:.0f} ms | {large / small:.1f} |", flush=True
            )
    return 1 if worst > MAX_GROWTH else 0


if __name__ == "__main__":
    sys.exit(main())
