"""The benchmark of every tool, route and command stays complete."""

from benchmarks import everything
from benchmarks.everything_rows import GROUPS


def test_whatever_has_no_row_is_named_and_nothing_else(monkeypatch):
    taken_out = {
        "tools": "agora",
        "routes": "GET /v0.1/kiro.json",
        "pages": "POST /check",
        "commands": "memory export",
    }
    for group, name in taken_out.items():
        monkeypatch.delitem(GROUPS[group], name)
    assert everything.without_a_row() == sorted(taken_out.values())
