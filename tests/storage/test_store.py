"""What any kind of store gets: a file or tables of its own, its own wording, and connections that recover."""

import asyncio
import time
from dataclasses import replace

import psycopg
import pytest

from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.storage import Store, StoreDefinition
from mcp_hub_mcp.storage.database import MAX_READERS
from mcp_hub_mcp.storage.postgres import pool
from tests.memory.support import Place, postgres_server
from tests.support.messages import says
from tests.support.product import eventually


def definition_of(table, application_id):
    return StoreDefinition(
        file_name=f"{table}.sqlite3",
        format_table=f"{table}_format",
        application_id=application_id,
        migrations=((f"CREATE TABLE {table} (id {{id}}, data {{bytes}})",),),
        label=f"list of {table}",
        folder_setting=f"{table.upper()}_DIR",
    )


BOOKS, FILMS = definition_of("books", 1), definition_of("films", 2)


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    return Place(tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None)


def opened(definition, place):
    return Store(definition, place.folder, place.settings())


def add(transaction, table, data):
    transaction.execute(f"INSERT INTO {table} (data) VALUES (?)", [data])


def rows(transaction, table):
    return list(transaction.execute(f"SELECT id, data FROM {table} ORDER BY id"))


async def test_two_kinds_of_store_share_a_place_and_migrate_apart(place):
    later_films = replace(FILMS, migrations=(*FILMS.migrations, ("ALTER TABLE films ADD year INTEGER",)))
    async with opened(BOOKS, place) as books, opened(FILMS, place) as films:
        await asyncio.gather(books.write(add, "books", b"Emma"), films.write(add, "films", b"Ran"))
        async with opened(later_films, place) as migrated:
            assert await migrated.read(rows, "films") == [(1, b"Ran")]
        assert await books.read(rows, "books") == [(1, b"Emma")]
        with pytest.raises(OperatorError, check=lambda it: says(str(it), "storage.newer_format", found=2)):
            await films.read(rows, "films")


async def test_one_kind_of_store_refuses_anothers_data_in_its_own_words(place):
    misplaced = replace(FILMS, file_name=BOOKS.file_name, format_table=BOOKS.format_table)
    async with opened(BOOKS, place) as books, opened(misplaced, place) as films:
        await books.write(add, "books", b"Emma")
        with pytest.raises(OperatorError, match=r"is not a list of films .* with FILMS_DIR or"):
            await films.read(rows, "films")


async def test_a_write_that_raises_leaves_nothing_however_often(place):
    def add_and_fail(transaction):
        add(transaction, "books", b"Lost")
        raise LookupError

    async with opened(BOOKS, place) as books:
        for _ in range(10):  # more than the pool has connections
            with pytest.raises(LookupError):
                await books.write(add_and_fail)
        assert await books.read(rows, "books") == []


async def test_a_refused_login_is_an_error_that_names_the_cause(postgres, tmp_path, caplog):
    place = Place(tmp_path, postgres)
    place.url = place.url.replace("tester@", "stranger@")
    async with opened(BOOKS, place) as books:
        with pytest.raises(UpstreamError, match='role "stranger" does not exist'):
            await books.read(rows, "books")
    assert caplog.messages == []


async def test_a_store_that_has_gone_is_made_anew_only_by_the_next_start(postgres, tmp_path):
    place = Place(tmp_path, postgres)
    async with opened(BOOKS, place) as running:
        await running.write(add, "books", b"Emma")
        place.sql(f"DROP TABLE books, {BOOKS.format_table}")
        with pytest.raises(OperatorError) as raised:
            await running.read(rows, "books")
        assert raised.value.message.code == "storage.gone"
        async with opened(BOOKS, place) as started:
            assert await started.read(rows, "books") == await running.read(rows, "books") == []


async def test_a_restart_between_calls_goes_unnoticed(postgres, tmp_path):
    def slow_rows(transaction):
        time.sleep(0.2)  # so that each reader needs a connection of its own
        return rows(transaction, "books")

    async with opened(BOOKS, Place(tmp_path, postgres)) as books:
        await asyncio.gather(*(books.read(slow_rows) for _ in range(MAX_READERS)))
        postgres.crash()
        postgres.start()
        await books.write(add, "books", b"Emma")
        assert await books.read(rows, "books") == [(1, b"Emma")]


async def test_a_frozen_server_is_an_error_and_not_a_hang(postgres, tmp_path, monkeypatch):
    place = Place(tmp_path, postgres)
    place.url += "&connect_timeout=2"
    async with opened(BOOKS, place) as books:
        await books.write(add, "books", b"Emma")
        with postgres.frozen(), monkeypatch.context() as impatient:
            impatient.setattr(pool, "_BEGIN_SECONDS", 0.2)
            with pytest.raises(UpstreamError, match="could not be written: connection timeout"):
                await books.write(add, "books", b"Unanswered")
        assert await books.read(rows, "books") == [(1, b"Emma")]


async def test_connections_are_reused_and_closed_at_the_end(postgres, tmp_path):
    def backend(transaction):
        [(pid,)] = transaction.execute("SELECT pg_backend_pid()")
        return pid

    async with opened(BOOKS, Place(tmp_path, postgres)) as books:
        pids = {await books.read(backend) for _ in range(20)}
    assert len(pids) <= MAX_READERS
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        still_open = "SELECT FROM pg_stat_activity WHERE pid = ANY(%s)"
        eventually(lambda: not connection.execute(still_open, [list(pids)]).rowcount)
