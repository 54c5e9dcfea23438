"""Debian 11 and RHEL 9 have SQLite 3.34, where later syntax fails only once its statement is run."""

import ast
import re

from tests.support.product import ROOT

LATER_SYNTAX = re.compile(
    r"\b(RETURNING|DROP COLUMN|MATERIALIZED|IS (NOT )?DISTINCT FROM|(RIGHT|FULL) (OUTER )?JOIN)\b"
)


def test_no_statement_needs_a_later_sqlite():
    found = []
    for file in (ROOT / "src").rglob("*.py"):
        if LATER_SYNTAX.search(source := file.read_text(encoding="utf-8")):
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = [
                node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
            ]
            found += [(file.name, text) for text in texts if LATER_SYNTAX.search(str(text))]
    assert found == []
