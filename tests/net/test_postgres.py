"""PostgreSQL as companies run it: under a private CA, and behind PgBouncer."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.memory.schema import MEMORY_STORE
from mcp_hub_mcp.storage.postgres import Postgres
from tests.memory.support import postgres_server
from tests.net.standins import OldAuthority
from tests.support.messages import says
from tests.support.product import eventually, free_port, is_listening, process, program, run

USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # neither program runs as root


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        Path(name).chmod(0o755)
        yield Path(name)


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_the_ca_file_serves_a_url_that_asks_for_verification_and_no_other(postgres, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    ours, other = OldAuthority(folder / "ours.pem"), OldAuthority(folder / "other.pem")
    (certificate := ours.issue()).chmod(0o600)
    if USER:
        shutil.chown(certificate, USER)
    files = (f"ALTER SYSTEM SET {name} = '{certificate}'" for name in ("ssl_cert_file", "ssl_key_file"))
    execute(postgres.url, *files, "ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
    eventually(lambda: execute(postgres.url, "SHOW ssl") == [("on",)])

    def connect(query, ca_file):
        with closing(Postgres(MEMORY_STORE, f"{postgres.url}?{query}", ca_file)) as database:
            database.prepare()

    connect("sslmode=verify-full", ours.file)
    connect("sslmode=require", other.file)
    connect(f"sslmode=verify-full&sslrootcert={ours.file}", other.file)
    with pytest.raises(UpstreamError, match="certificate verify failed"):
        connect("sslmode=verify-full", other.file)


def test_the_documented_way_to_pick_a_schema_works_behind_pgbouncer(postgres, folder):
    execute(
        postgres.url,
        "CREATE ROLE pooled LOGIN",
        "CREATE SCHEMA notes AUTHORIZATION pooled",
        "ALTER ROLE pooled SET search_path = notes",
    )
    port, config = free_port(), folder / "pgbouncer.ini"
    config.write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port} user=pooled\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\n",
        encoding="utf-8",
    )
    with process([program("pgbouncer"), config], user=USER, stderr=subprocess.DEVNULL):
        eventually(lambda: is_listening(port))
        url = f"postgresql://pooled@127.0.0.1:{port}/postgres"
        report = run(folder, "doctor", MCP_HUB_TOOLSETS="memory", MCP_HUB_DATABASE_URL=url).stdout
        assert says(report, "doctor.memory_not_begun")
        assert (
            run(
                folder,
                "memory",
                "import",
                "-",
                MCP_HUB_DATABASE_URL=url,
                input='{"key": "a", "content": "b"}',
            ).returncode
            == 0
        )
    assert execute(postgres.url, "SELECT count(*) FROM notes.memory_format") == [(1,)]
