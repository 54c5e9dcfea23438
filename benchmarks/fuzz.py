"""Fuzzes our own parsers with atheris, one after another. tests/fuzzing/targets.py says what must hold of each.

    pip install -e '.[dev,fuzz]'
    python -m benchmarks.fuzz [--seconds 60] [TARGET ...]

It exits with 1 if an input breaks a property, takes over 5 s, or takes the process past 1 GB. That input is saved
in the folder that the output names, and `--replay FILE TARGET` runs it again.
"""

import argparse
import inspect
import multiprocessing
import random
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

from tests.fuzzing.mutation import mutated
from tests.fuzzing.targets import TARGETS

SECONDS_PER_INPUT = 5
MEMORY_MB = 1024
INPUT_BYTES = 4096  # benchmarks/growth.py covers large inputs

# Coverage of these guides the fuzzer. The rest of the product would only slow it down.
PARSERS = [
    f"mcp_hub_mcp.{package}"
    for package in (
        "launch",
        "redaction",
        "install",
        "catalog.sources",
        "documents.formats",
        "toolsets.utility",
    )
]


def fuzz(name: str, seconds: int, folder: Path) -> None:
    """Runs one target. libFuzzer ends the process when it is done, so each needs its own."""
    instrument_parsers()
    target, corpus = TARGETS[name], folder / name
    corpus.mkdir()
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_text(seed, encoding="utf-8")

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        chance = random.Random(seed)
        if chance.random() < 0.3:
            return atheris.Mutate(data, max_size)
        return mutated(as_text(data), chance).encode()[:max_size]

    options = [
        f"-max_total_time={seconds}",
        f"-timeout={SECONDS_PER_INPUT}",
        f"-rss_limit_mb={MEMORY_MB}",
        f"-max_len={INPUT_BYTES}",
        f"-artifact_prefix={folder}/{name}-",
        "-verbosity=0",
        "-print_final_stats=1",
    ]
    atheris.Setup(
        [name, *options, str(corpus)], lambda data: target.run(as_text(data)), custom_mutator=mutate
    )
    atheris.Fuzz()


def instrument_parsers() -> None:
    """Function by function, since atheris's import hook takes whole top-level packages only."""
    for name, module in list(sys.modules.items()):
        if name.startswith(tuple(PARSERS)):
            members = [item for item in vars(module).values() if getattr(item, "__module__", "") == name]
            methods = [method for item in members if isinstance(item, type) for method in vars(item).values()]
            for function in filter(inspect.isfunction, [*members, *methods]):
                atheris.instrument_func(function)


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input")
    options = parser.parse_args()
    names = options.targets or list(TARGETS)
    if unknown := set(names) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if options.replay:
        for name in names:
            TARGETS[name].run(as_text(options.replay.read_bytes()))
        return 0

    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    failed = []
    for name in names:
        print(f"\n## {name}", flush=True)
        process = multiprocessing.get_context("spawn").Process(
            target=fuzz, args=(name, options.seconds, folder)
        )
        process.start()
        process.join()
        if process.exitcode:
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}. The inputs are in {folder}.")
        return 1
    shutil.rmtree(folder)
    print("\nNo input broke a property.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
