"""A stand-in for the PDF parser hangs, crashes or swells, as a file's contents tell it to."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import pytest

from mcp_hub_mcp.documents import library as library_module
from mcp_hub_mcp.documents import reader
from mcp_hub_mcp.documents.library import Library
from mcp_hub_mcp.documents.model import Skipped
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.toolkit import Toolbox
from mcp_hub_mcp.toolsets.docs import toolset
from tests.documents.files import read_library, sources, write
from tests.support.messages import says
from tests.support.product import PATIENCE, eventually, run, text_of

FAULTY = """
import os, threading

class PdfiumError(Exception): ...
class PdfPage: ...
class PdfTextPage: ...

def PdfDocument(data):
    {b"hang": threading.Event().wait, b"crash": os.abort, b"swell": lambda: bytes(3 * 2**30)}[data]()
"""
LARGER = "alpaca " * 10  # so that it comes after the faulty files


@pytest.fixture
def faulty(tmp_path):
    files = {"pypdfium2/__init__.py": FAULTY, "pypdfium2/raw.py": "def __getattr__(constant): return 0"}
    return write(tmp_path / "site", files)


def test_a_parser_that_hangs_or_crashes_holds_up_no_other_file(serve, tmp_path, faulty):
    folder = write(tmp_path / "data", {"hang.pdf": "hang", "crash.pdf": "crash", "a.md": LARGER})
    product = serve("--toolsets", "docs", PYTHONPATH=faulty)
    eventually(lambda: product.get("/ready").json()["documents"]["files"])
    eventually(lambda: f"Skipped crash.pdf: {Message('skipped.parser_crashed')}" in product.log)
    write(folder, {"b.md": "badger"})
    assert eventually(lambda: sources(product, "badger")) == ["b.md"]
    assert says(text_of(product.call("rag_search", query="alpaca")), "documents.still_reading")
    (folder / "hang.pdf").unlink()
    assert "Skipped hang.pdf" not in product.until_indexed().log


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
async def test_a_parser_cannot_take_all_the_memory(tmp_path, faulty, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(faulty))
    library = await read_library(write(tmp_path / "data", {"swell.pdf": "swell", "a.md": LARGER}))
    assert list(library.documents) == ["a.md"]
    assert library.skipped == {"swell.pdf": Skipped(Message("skipped.too_large_to_parse"))}


async def test_a_parse_is_ended_at_its_deadline(tmp_path, faulty, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(faulty))
    monkeypatch.setattr(reader, "PARSE_SECONDS", 2)
    library = await read_library(write(tmp_path / "data", {"hang.pdf": "hang"}))
    assert library.skipped == {
        "hang.pdf": Skipped(Message("skipped.parser_timed_out", seconds=2), lasting=False)
    }


@asynccontextmanager
async def in_process(folder):
    """The toolset's tools, and its part of /ready."""
    async with Library(folder, Embedder(None, folder.parent), folder.parent / "cache") as library:
        tools = toolset(library)
        yield Toolbox([tools]), tools.readiness


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not check():
            await asyncio.sleep(0.05)


async def test_a_call_during_the_first_reading_says_only_that(tmp_path, faulty, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(faulty))
    monkeypatch.setattr(library_module, "_FIRST_READ_WAIT_SECONDS", 0)
    async with in_process(write(tmp_path / "data", {"hang.pdf": "hang"})) as (toolbox, readiness):
        found = await toolbox.run("rag_search", {"query": "alpaca"})
        assert found.text == (
            "Note: The folder is still being read, so some documents are missing from this answer.\n\n"
            "Search again in a moment."
        )
        assert found.structured["still_reading"] is True
        assert says((await toolbox.call("list_documents", {})).text, "documents.still_reading")
        assert says(
            (await toolbox.call("read_document", {"source": "hang.pdf"})).text, "documents.not_read_yet"
        )
        assert (readiness().ready, readiness().details["documents"]["state"]) == (False, "loading")


async def test_a_fault_in_following_the_folder_shows_and_is_got_over(tmp_path, monkeypatch):
    monkeypatch.setattr(library_module, "list_folder", lambda *arguments: 1 / 0)
    async with in_process(write(tmp_path / "data", {"a.md": "alpaca"})) as (toolbox, readiness):
        await until(lambda: readiness().details["documents"]["state"] == "failed")
        assert not readiness().ready
        assert says((await toolbox.call("rag_search", {"query": "alpaca"})).text, "documents.fault")
        monkeypatch.undo()
        await until(lambda: readiness().details["documents"]["state"] == "ready")
        assert (await toolbox.call("rag_search", {"query": "alpaca"})).text.endswith("from a.md]")


async def test_a_fault_over_one_file_spares_the_others(tmp_path, monkeypatch):
    deserialize = reader.deserialize
    monkeypatch.setattr(reader, "deserialize", lambda data: 1 / 0 if b"badger" in data else deserialize(data))
    library = await read_library(write(tmp_path / "data", {"a.md": LARGER, "b.md": "badger"}))
    assert (list(library.documents), list(library.skipped), library.failed) == (["a.md"], ["b.md"], False)


def test_a_missing_parser_names_the_extra(tmp_path):
    site = write(tmp_path / "site", {"sitecustomize.py": "import sys; sys.modules['anydoc'] = None"})
    result = run(tmp_path, "--toolsets", "docs", PYTHONPATH=os.pathsep.join([str(site), *sys.path]))
    assert result.returncode == 1
    assert "The docs toolset needs the docs extra (anydoc is missing)" in result.stderr
