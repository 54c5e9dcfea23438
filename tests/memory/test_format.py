"""The stored format is a promise. The files in `stores` were written by releases, and are never regenerated."""

import json
import random
import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.memory import reads, writes
from mcp_hub_mcp.memory.schema import MEMORY_STORE, open_store
from mcp_hub_mcp.storage import Store
from tests.memory.support import Place, User
from tests.support.models import SMALL, model_env

STORES = Path(__file__).parent / "stores"
NOTE = '{"key": "key", "content": "Kept."}'


def opened(place):
    return open_store(place.settings())


def opened_by_a_later_release(place, *migration):
    definition = replace(MEMORY_STORE, migrations=(*MEMORY_STORE.migrations, migration))
    return Store(definition, place.file.parent, place.settings())


def load_format(version, place, stores=STORES):
    if place.url:
        dump = (stores / f"format-{version}.postgres.sql").read_text(encoding="utf-8")
        place.sql(dump.replace("public.", f"{place.schema}."))
    else:
        place.file.parent.mkdir()
        shutil.copy(stores / f"format-{version}.sqlite3", place.file)


def structure(place, format_table="memory_format"):
    """A store's stamp, tables, constraints and indexes."""
    if place.url:
        queries = (
            f"SELECT * FROM {format_table}",
            """SELECT table_name, ordinal_position, column_name, data_type, is_nullable, identity_generation
            FROM information_schema.columns WHERE table_schema = current_schema()""",
            """SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
            WHERE connamespace = current_schema()::regnamespace""",
            "SELECT replace(indexdef, schemaname, '') FROM pg_indexes WHERE schemaname = current_schema()",
        )
    else:
        queries = ("PRAGMA application_id", "PRAGMA user_version", "SELECT name, sql FROM sqlite_master")
    return [sorted(place.sql(query)) for query in queries]


def snapshot(place, format_table="memory_format"):
    """All that a store holds: the file's bytes, or the structure and every row."""
    if not place.url:
        return place.file.read_bytes()
    tables = place.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    # xmin names the transaction that wrote a row, so even a write of the same values shows.
    rows = {table: sorted(place.sql(f"SELECT xmin::text, * FROM {table}")) for (table,) in tables}
    return structure(place, format_table), rows


async def test_a_new_store_is_built_exactly_as_format_1(database, tmp_path):
    released, new = Place(tmp_path / "released", database), Place(tmp_path / "new", database)
    load_format(1, released)
    async with opened(new) as store:
        assert await store.read(reads.owners) == {}
    assert all(structure(new))
    assert structure(new) == structure(released)


def test_a_store_of_format_1_is_read_searched_with_another_model_and_written(place):
    load_format(1, place)
    expected = (STORES / "format-1.jsonl").read_text(encoding="utf-8").splitlines()
    exported = place.memory("export").splitlines()
    assert list(map(json.loads, exported)) == list(map(json.loads, expected))
    place.sql("UPDATE memory_vectors SET model = 'another', vector = substr(vector, 1, 1024)")
    with place.product(**model_env(SMALL, place.folder / "cache")) as product:
        user = User(product.until_indexed())
        assert user.find("Which IDE and colour scheme do they prefer?")[0] == "user_preferences"
        assert user.set("user_preferences", "The user has moved to Zed.")["version"] == 3
        assert user.set("new", "A new memory.")["outcome"] == "created"
    assert place.sql("SELECT count(DISTINCT model) FROM memory_vectors") == [(2,)]


async def test_a_later_release_migrates_all_or_nothing_and_an_earlier_one_then_keeps_off(place):
    step = "ALTER TABLE memory_keys ADD COLUMN pinned INTEGER"
    async with opened(place) as earlier:
        await earlier.write(writes.put, "local", "key", "Kept.", None, [])
        async with opened_by_a_later_release(place, step, "A STEP THAT FAILS") as broken:
            with pytest.raises(OperatorError, match="could not be opened"):
                await broken.read(reads.owners)
        async with opened_by_a_later_release(place, step) as later:
            assert await later.read(reads.owners) == {"local": 1}
        before = snapshot(place)
        with pytest.raises(OperatorError, match="is in format 2"):
            await earlier.write(writes.delete, "local", "key")
    for command in (["--toolsets=memory"], ["memory", "import"]):
        refused = place.run(*command, input=NOTE)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert "is in format 2, and this release reads up to format 1" in refused.stderr
    assert place.sql("SELECT key, version, pinned FROM memory_keys") == [("key", 1, None)]
    assert snapshot(place) == before


@pytest.mark.parametrize("table", ["memory_keys", "memory_format"])
async def test_another_programs_tables_are_left_alone(place, table):
    place.sql(f"CREATE TABLE {table} (theirs TEXT)")
    async with opened(place) as store:
        with pytest.raises(OperatorError, match="not a memory store"):
            await store.read(reads.owners)
    listing = (
        "tablename FROM pg_tables WHERE schemaname = current_schema()"
        if place.url
        else "name FROM sqlite_master"
    )
    assert place.sql(f"SELECT {listing}") == [(table,)]


@pytest.mark.parametrize("kind", ["text", "database with a log to replay"])
async def test_a_foreign_file_keeps_every_byte(tmp_path, kind):
    place = Place(tmp_path)
    place.file.parent.mkdir()
    if kind == "text":
        place.file.write_bytes(b"My notes")
    else:
        with closing(sqlite3.connect(tmp_path / "theirs")) as theirs:
            theirs.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
            for suffix in ("", "-wal"):
                shutil.copy(tmp_path / f"theirs{suffix}", f"{place.file}{suffix}")
    before = {path: path.read_bytes() for path in place.file.parent.iterdir()}
    async with opened(place) as store:
        with pytest.raises(OperatorError, match="not a memory store"):
            await store.write(writes.probe)
    assert {path: path.read_bytes() for path in place.file.parent.iterdir()} == before


def test_the_old_servers_files_are_untouched_and_ours_is_private(tmp_path):
    place = Place(tmp_path / "odd ?#% 폴더" if sys.platform != "win32" else tmp_path)
    place.file.parent.mkdir()
    (old := place.file.with_name("memories.db")).write_bytes(b"rag-context")
    assert place.run("memory", "import", input=NOTE).returncode == 0
    assert old.read_bytes() == b"rag-context"
    assert set(place.file.parent.iterdir()) == {old, place.file}
    assert sys.platform == "win32" or stat.S_IMODE(place.file.stat().st_mode) == 0o600


async def test_no_byte_of_a_deleted_memory_stays_in_the_folder(tmp_path):
    place, chance = Place(tmp_path), random.Random(6)
    numbers = chance.sample(range(2000), 2000)

    def churn(transaction):
        """So that rows have moved between pages, which leaves copies that secure_delete alone misses."""
        for number in numbers:
            for version in "ab":
                content = f"<{number}>{version}" + "x" * chance.randrange(400)
                vector = writes.Vector("model", b"digest", f"<{number}>".encode())
                writes.put(transaction, "local", f"<{number}>", content, {"n": f"<{number}>"}, [vector])
        for number in chance.sample(range(1, 1500), 1499):
            writes.delete(transaction, "local", f"<{number}>")

    async with opened(place) as store:
        await store.write(churn)
    with place.product() as product:
        assert User(product).call("deleteContext", key="<0>")["versions"] == 2
        left = b"".join(path.read_bytes() for path in place.file.parent.iterdir())
    assert [number for number in range(2000) if f"<{number}>".encode() in left] == list(range(1500, 2000))


async def test_a_vector_that_arrives_after_its_memory_changed_is_not_kept(place):
    vector = writes.Vector("model", b"digest", b"data")
    async with opened(place) as store:
        await store.write(writes.put, "local", "key", "Secret.", None, [])
        await store.write(writes.delete, "local", "key")
        await store.write(writes.put, "local", "key", "Public.", None, [])
        await store.write(writes.add_vectors, "local", [(1, vector)])
        assert place.sql("SELECT * FROM memory_vectors") == []
        await store.write(writes.add_vectors, "local", [(3, vector)])
        assert await store.read(reads.vectors, "local", "model", [b"digest"]) == {b"digest": b"data"}
        assert await store.read(reads.vectors, "token:bob", "model", [b"digest"]) == {}
