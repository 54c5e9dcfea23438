"""An acknowledged write is never lost, and a write that failed is never acknowledged."""

import os
import random
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from itertools import count

import httpx
import pytest

from tests.memory.support import Place, User
from tests.support import product as harness
from tests.support.product import eventually, program

linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit and setpriv")


def test_every_acknowledged_write_survives_repeated_kills(place):
    acknowledged, numbers, chance = {}, count(), random.Random(6)

    def content_of(key):
        return f"{key} " * 2000  # several pages, so that a kill can fall inside a commit

    def write_until_killed(user):
        with suppress(httpx.TransportError):
            while True:
                key = f"key-{next(numbers)}"
                acknowledged[key] = user.set(key, content_of(key))

    for _ in range(2 if place.url else 4):
        with place.product() as product, ThreadPoolExecutor(4) as threads:
            assert all(User(product).find(key, limit=1) == [key] for key in acknowledged)
            writers = [threads.submit(write_until_killed, User(product)) for _ in range(4)]
            enough = len(acknowledged) + chance.randrange(3, 12)
            eventually(lambda enough=enough: len(acknowledged) >= enough)
            product.process.kill()
        for writer in writers:
            writer.result()
    stored = place.sql("SELECT key, content FROM memory_keys LEFT JOIN memory_values ON memory = id")
    assert acknowledged.keys() <= {key for key, _ in stored}
    assert all(content == content_of(key) for key, content in stored)


def test_processes_that_start_together_on_a_new_store_lose_nothing(place):
    def write(number):
        return users[number // 15 % 2].set(f"key-{number % 15}", f"value {number}")

    with ExitStack() as stack, ThreadPoolExecutor(9) as threads:
        users = [User(stack.enter_context(product)) for product in [place.product() for _ in range(2)]]
        list(threads.map(write, range(60)))
        for user in users:
            assert len(user.find("value", limit=100)) == 15
    assert {*place.sql("SELECT content FROM memory_values")} == {(f"value {n}",) for n in range(60)}


def test_a_busy_store_is_waited_for_and_a_vanished_one_is_an_error(tmp_path):
    place = Place(tmp_path)
    with place.product() as product, ThreadPoolExecutor(1) as thread:
        with closing(sqlite3.connect(place.file, timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            writing = thread.submit(User(product).set, "key", "Waited for.")
            assert not wait([writing], timeout=0.5).done
            assert product.get("/health").is_success
        assert writing.result()["outcome"] == "created"

        backup = place.file.read_bytes()
        User(product).set("later", "Waited for, too.")
        assert set(User(product).find("waited")) == {"key", "later"}
        place.file.unlink()
        assert "could not be written" in User(product).error("setContext", key="lost", content="Nowhere.")
        assert "could not be read" in User(product).error("getContext", query="waited")
        place.file.write_bytes(backup)
        assert User(product).find("waited") == ["key"]


@linux
def test_a_full_disk_is_an_error_and_spoils_nothing(tmp_path):
    import resource

    place = Place(tmp_path)
    with place.product() as product:
        user, unlimited = User(product), resource.RLIM_INFINITY
        user.set("key", "Before.")
        resource.prlimit(product.process.pid, resource.RLIMIT_FSIZE, (place.file.stat().st_size, unlimited))
        assert "free space" in user.error("setContext", key="key", content="Too much. " * 5000)
        assert user.contents() == {"key": "Before."}
        resource.prlimit(product.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert user.set("key", "After.")["version"] == 2


@linux
def test_a_read_only_folder_can_be_searched_and_refuses_writes(tmp_path, monkeypatch):
    place = Place(tmp_path)
    place.memory("import", input='{"key": "key", "content": "Before."}')
    if os.geteuid() == 0:  # root gives up its exemption from file permissions
        monkeypatch.setattr(
            harness, "COMMAND", [program("setpriv"), "--bounding-set=-dac_override", *harness.COMMAND]
        )
    place.file.parent.chmod(0o500)
    with place.product() as product:
        user = User(product)
        assert "may write" in user.error("setContext", key="key", content="After.")
        assert "may write" in user.error("deleteContext", key="key")
        assert user.find("key") == ["key"]
    assert "FAIL  Memory" in place.run("--toolsets=memory", "doctor").stdout
    refused = place.run("--toolsets=memory", RAG_CONTEXT_DATA_DIR=place.file.parent / "new")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "RAG_CONTEXT_DATA_DIR" in refused.stderr
    place.file.parent.chmod(0o700)


def test_a_postgres_crash_loses_nothing_and_reads_as_an_outage(postgres, tmp_path):
    place = Place(tmp_path, postgres)
    with place.product() as product, ExitStack() as stack:
        user = User(product)
        user.set("key", "Committed.")
        assert user.find("committed") == ["key"]
        postgres.crash()
        try:
            assert "could not be written" in user.error("setContext", key="key", content="Lost.")
            assert "could not be read" in user.error("getContext", query="committed")
            late = stack.enter_context(place.product())
            assert late.get("/ready").status_code == 503
            eventually(lambda: product.get("/ready").status_code == 503)
        finally:
            postgres.start()
        assert user.contents() == User(late).contents() == {"key": "Committed."}
        eventually(lambda: late.get("/ready").is_success)
