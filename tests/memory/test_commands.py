"""`memory export`, `memory import`, and what `doctor` says of the store."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from mcp_hub_mcp.cli import main
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.memory.transfer import read_lines
from tests.memory.support import Place, User
from tests.support.product import environment, run

EXPORT = Path(__file__).parent / "stores/format-1.jsonl"


def exported(place, *options):
    return [json.loads(line) for line in place.memory("export", *options).splitlines()]


def value(content, day):
    return {"content": content, "metadata": {}, "updated_at": f"2026-01-{day:02}T00:00:00.000000Z"}


def test_everything_moves_from_sqlite_to_postgres_and_a_second_import_changes_nothing(postgres, tmp_path):
    source, target, file = Place(tmp_path / "a"), Place(tmp_path / "b", postgres), tmp_path / "backup.jsonl"
    source.memory("import", EXPORT)
    assert source.run("memory", "export", file).stderr.endswith(": 4.\n")
    assert target.run("memory", "import", file).stdout.endswith(": 4 new, 0 merged, 0 already there.\n")
    assert target.memory("import", file).endswith(": 0 new, 0 merged, 4 already there.\n")
    assert target.run("memory", "export").stdout == file.read_text("utf-8") == EXPORT.read_text("utf-8")
    assert not target.file.exists()
    assert "can be read and written. Memories: 4." in target.run("--toolsets=memory", "doctor").stdout


def test_memories_are_handed_to_another_owner_under_a_running_server(place):
    place.memory("import", EXPORT)
    with place.product(MCP_HUB_TOKENS="bob:bob") as product:
        bob = User(product, "bob")
        assert bob.find("dark theme") == []
        local = place.memory("export", "--owner", "local")
        place.memory("import", "--owner", "token:bob", input=local)
        assert bob.find("dark theme") == ["user_preferences"]
    theirs = [json.loads(line) | {"owner": "token:bob"} for line in local.splitlines()]
    assert exported(place, "--owner", "token:bob") == theirs


def test_a_key_on_both_sides_keeps_every_value_and_the_latest_is_current(place):
    here = {"key": "k", **value("third", 3), "history": [value("first", 1)]}
    there = {"key": "k", **value("second", 2), "history": [value("first", 1)]}
    place.memory("import", input=json.dumps(here))
    assert "0 new, 1 merged" in place.memory("import", input=json.dumps(there))
    assert exported(place) == [here | {"owner": "local", "history": [value("first", 1), value("second", 2)]}]
    place.memory("import", input='\ufeff{"key": "k", "content": "by hand"}\r\n\r\n' * 2)
    [line] = exported(place)
    assert (line["content"], len(line["history"])) == ("by hand", 3)


def test_repeating_an_import_without_times_reverts_nothing(tmp_path):
    def lines(*contents):
        return "".join(json.dumps({"key": "k", "content": content}) + "\n" for content in contents)

    place = Place(tmp_path)
    for text in (lines("Vim", "Emacs", "Vim"), lines("Zed"), lines("Vim", "Emacs", "Vim")):
        place.memory("import", input=text)
    [line] = exported(place)
    assert [it["content"] for it in (*line["history"], line)] == ["Vim", "Emacs", "Vim", "Zed"]


def test_thousands_of_lines_for_one_key_become_its_history_in_order(tmp_path):
    place, contents = Place(tmp_path), [f"value {number}" for number in range(3000)]
    place.memory("import", input="\r".join(json.dumps({"key": "k", "content": it}) for it in contents))
    [line] = exported(place)
    assert [it["content"] for it in (*line["history"], line)] == contents


def test_an_export_of_the_wrong_store_spares_the_last_backup(tmp_path):
    (backup := tmp_path / "backup.jsonl").write_bytes(EXPORT.read_bytes())
    done = run(tmp_path, "memory", "export", backup, RAG_CONTEXT_DATA_DIR="typo")
    assert (done.returncode, backup.read_bytes()) == (1, EXPORT.read_bytes())
    assert "RAG_CONTEXT_DATA_DIR" in done.stderr


def test_one_bad_line_imports_nothing(tmp_path):
    place = Place(tmp_path)
    done = place.run("memory", "import", input='{"key": "a", "content": "Fine."}\n{"key": "b"}\n')
    assert done.returncode == 1
    assert done.stderr == "mcp-hub-mcp: Line 2: bad field 'content': field required. Nothing was imported.\n"
    assert exported(place) == []


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'{"key": "a", "content": "cut', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"\xff\xfe{\0", "not UTF-8"),
        (b"[]", "should be a JSON object"),
        (b'{"key": "a", "content": "b", "pinned": true}', "'pinned'"),
        (b'{"key": "a", "content": "b", "owner": "ada"}', "token:NAME"),
        (b'{"key": "a", "content": "\\ud800"}', "'content'"),
        (b'{"key": "a", "content": "b", "updated_at": "2026-01-01T00:00"}', "timezone"),
        (b'{"key": "a", "content": "b", "updated_at": "0001-01-01T00:00+09:00"}', "out of range"),
        (b'{"key": "a", "content": "b", "history": [{"content": "c"}]}', "'history.0.updated_at'"),
    ],
    ids=lambda it: str(it)[:30],
)
def test_a_bad_line_is_explained(line, problem):
    with pytest.raises(CallerError, match=f"Line 1: .*{problem}"):
        read_lines(line, None)


@pytest.mark.parametrize(
    ("args", "settings", "problem"),
    [
        (["import", "absent.jsonl"], {}, "Cannot read absent.jsonl"),
        (["export", "absent/backup.jsonl"], {}, "Cannot write to absent"),
        (["export", "memories/mcp-hub-memory.sqlite3"], {}, "the memory store itself"),
        (["export", "--owner", "ada"], {}, "Bad option --owner"),
        (["export"], {"MCP_HUB_DATABASE_URL": "mysql://me:hunter2@127.0.0.1/db"}, "MCP_HUB_DATABASE_URL"),
        (["export"], {"MCP_HUB_DATABASE_URL": "postgresql://me:hunter2%zz@127.0.0.1/db"}, "percent-encoded"),
        (["export"], {"MCP_HUB_DATABASE_URL": "postgresql://me:a@hunter2@127.0.0.1/db"}, "percent-encoded"),
    ],
)
def test_a_bad_command_is_one_line_with_no_password(tmp_path, monkeypatch, capfd, args, settings, problem):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["mcp-hub-mcp", "memory", *args])
    with (
        patch.dict(os.environ, environment(tmp_path, **settings), clear=True),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    [line] = ended.value.code.splitlines()  # Python prints it and exits with 1, as the tests above see
    assert problem in line
    assert "hunter2" not in line
    assert capfd.readouterr() == ("", "")
