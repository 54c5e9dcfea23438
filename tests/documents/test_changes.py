"""A folder that changes under a running server, and between two runs."""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from mcp_hub_mcp.documents.folder import list_folder
from mcp_hub_mcp.documents.worker import outcome_of
from mcp_hub_mcp.messages import Message
from tests.documents.files import read_library, sources, write
from tests.support.messages import says
from tests.support.product import eventually, run, text_of

DOCS = ("--toolsets", "docs")


def cached_text(folder):
    text = ""
    for file in folder.glob("cache/documents/*/*"):
        with suppress(FileNotFoundError):  # the server removed it meanwhile
            text += file.read_text(encoding="utf-8")
    return text


def test_additions_edits_renames_and_deletions_show_without_a_restart(serve, tmp_path):
    before = {
        "edited.md": "# One\n\nalpaca\n\n# Two\n\nbadger",
        "renamed.md": "cheetah",
        "deleted/old.md": "dingo",
        "replaced.md": "ermine",
        "backdated.md": "ferret",
        "broken.md": "gecko",
        "mended.md": "",
    }
    folder = write(tmp_path / "data", before)
    product = serve(*DOCS).until_indexed()
    assert sources(product, "badger") == ["edited.md"]

    stamp = (folder / "backdated.md").stat()
    write(folder, {"edited.md": "heron", "new/added.txt": "ibex", ".replaced.tmp": "jackal"})
    write(folder, {"backdated.md": "marmot", "broken.md": bytes(range(256)), "mended.md": "lemur"})
    os.utime(folder / "backdated.md", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as `rsync -t` would
    (folder / ".replaced.tmp").replace(folder / "replaced.md")
    (folder / "renamed.md").rename(folder / "new/name.md")
    shutil.rmtree(folder / "deleted")

    expected = {word: [] for word in ("alpaca", "badger", "dingo", "ermine", "gecko")} | {
        "heron": ["edited.md"],
        "ibex": ["new/added.txt"],
        "jackal": ["replaced.md"],
        "cheetah": ["new/name.md"],
        "lemur": ["mended.md"],
        "marmot": ["backdated.md"] * (os.name == "posix"),  # Windows keeps no time of change
    }
    eventually(lambda: {word: sources(product, word) for word in expected} == expected)
    assert product.call("read_document", source="deleted/old.md")["isError"]
    eventually(lambda: product.until_indexed().get("/ready").json()["documents"]["skipped"] == 1)
    assert "heron" in cached_text(tmp_path)
    eventually(lambda: "dingo" not in cached_text(tmp_path))


def test_a_restart_parses_only_what_changed_or_was_lost_from_the_cache(serve, tmp_path):
    def parsed(product):
        return set(re.findall(r"Parsing .*?(\w+\.\w+)'", product.until_indexed().log))

    files = {
        "same.md": "alpaca",
        "edited.md": "badger",
        "deleted.md": "dingo",
        "lost.md": "ermine",
        "bad.pdf": "x",
    }
    folder = write(tmp_path / "data", files)
    first = serve(*DOCS, MCP_HUB_LOG_LEVEL="debug")
    assert parsed(first) == set(files)
    first.stop()

    write(folder, {"edited.md": "heron", "added.md": "ibex"})
    (folder / "deleted.md").unlink()
    [entry] = (file for file in tmp_path.glob("cache/documents/*/*") if b"ermine" in file.read_bytes())
    os.truncate(entry, 10)
    second = serve(*DOCS, MCP_HUB_LOG_LEVEL="debug")
    assert parsed(second) == {"edited.md", "added.md", "lost.md"}
    assert "Skipped bad.pdf: it is corrupt" in second.log
    found = [sources(second, word) for word in ("alpaca", "heron", "ermine", "badger", "dingo")]
    assert found == [["same.md"], ["edited.md"], ["lost.md"], [], []]


def test_a_missing_folder_is_said_plainly_and_picked_up_when_it_appears(serve, tmp_path):
    folder = tmp_path / "later"
    said = f"The documents folder {folder} does not exist. Create it, or set DATA_DIR to another."
    doctor = run(tmp_path, *DOCS, "doctor", DATA_DIR=folder)
    assert (doctor.returncode, said in doctor.stdout) == (1, True)
    product = serve(*DOCS, DATA_DIR=folder, MCP_HUB_CACHE_DIR=write(tmp_path, {"file": ""}) / "file")
    result = product.until_indexed().call("rag_search", query="alpaca")
    assert (result["isError"], text_of(result), product.get("/ready").status_code) == (True, said, 503)

    folder.mkdir()
    eventually(lambda: product.get("/ready").status_code == 200)
    assert says(text_of(product.call("rag_search", query="alpaca")), "documents.none_yet")
    write(folder, {"a.md": "alpaca"})
    assert eventually(lambda: sources(product, "alpaca")) == ["a.md"]  # with a cache that cannot be written
    assert product.log.count(said) == 1

    shutil.rmtree(folder)
    eventually(lambda: product.call("read_document", source="a.md")["isError"])


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_a_kubernetes_config_map_is_followed_through_an_update(tmp_path):
    def project(version, text):
        write(folder / version, {"a.md": text, "more/b.md": text})
        (folder / "..data_tmp").symlink_to(version)
        (folder / "..data_tmp").replace(folder / "..data")

    folder = tmp_path / "mount"
    project("..2026_01_01_00_00_00.1", "alpaca")
    for name in ("a.md", "more"):
        (folder / name).symlink_to(f"..data/{name}")
    (tmp_path / "data").symlink_to(folder)
    before = list_folder(tmp_path / "data")
    project("..2026_01_02_00_00_00.2", "badgers")
    after = list_folder(tmp_path / "data")
    assert list(before.files) == list(after.files) == ["a.md", "more/b.md"]
    for source, file in after.files.items():
        assert file.fingerprint != before.files[source].fingerprint
        assert outcome_of(after.root, Path(file.path)).text == "badgers"


def test_a_cache_inside_the_folder_is_not_read_as_documents(tmp_path):
    folder = write(tmp_path, {"a.md": "alpaca", "cache/documents/0f/1e": "alpaca"})
    listing = list_folder(folder, folder / "cache")
    assert (list(listing.files), listing.ignored) == (["a.md"], {"cache": Message("skipped.our_cache")})


async def test_a_name_that_is_not_printable_is_cited_in_a_form_that_can_be_typed(tmp_path):
    if sys.platform != "linux":
        pytest.skip("other systems refuse such names")
    folder = write(tmp_path / "data", {os.fsdecode(b"caf\xe9\n.md"): "alpaca"})
    assert (await read_library(folder)).documents["caf%E9%0A.md"].text == "alpaca"
