"""Scores the product on labelled cases. tests/data/cases/README.md describes the files.

Each function gives what is wrong with one row, so an empty list means that it is right.
"""

import json
from contextlib import contextmanager

from mcp_hub_mcp.catalog.sources.registry.launches import read_launches
from mock_hub import MockHub, running
from tests.conftest import blocking
from tests.support.product import ROOT, Product, connected, text_of

FOLDER = ROOT / "tests/data/cases"
KINDS = ("listings", "configs", "secrets", "plain", "prose", "packages")


def rows_in(folder):
    """The rows of each kind. One that is listed in the Hub gets its server's `id`."""
    files = {kind: folder / f"{kind}.jsonl" for kind in KINDS}
    lines = {
        kind: file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        for kind, file in files.items()
    }
    rows = {kind: list(map(json.loads, lines[kind])) for kind in KINDS}
    rows["plain"] = [
        {"entry": row, "record": {"config": {"mcpServers": {"x": row}}}} for row in rows["plain"]
    ]
    for row in rows["prose"]:
        row["record"] = {"description": row["text"]}
    for number, row in enumerate((row for kind in KINDS for row in rows[kind] if "record" in row), 1):
        row["id"] = number
    return rows


@contextmanager
def serving(rows, folder):
    """Yields a function that calls a tool of a product whose Hub lists these rows, and the product."""
    records = [
        {"id": row["id"], "name": f"Sample {row['id']}"} | row["record"] for row in rows if "id" in row
    ]
    with (
        running(MockHub(records)) as hub,
        Product(folder, MCP_HUB_URL=hub, MCP_HUB_LOG_LEVEL="debug") as product,
        blocking(connected(product.until_indexed().url + "/mcp", validate_tool_results=False)) as client,
    ):
        yield client.call, product


def listing_faults(call, row):
    result = call("get_install_config", server_id=row["id"], client="cursor", os=row["os"])
    snippet = result.structured_content["snippet"]
    faults = [f"lacks {text}" for text in row.get("snippet_has", ()) if text not in snippet]
    faults += [f"has {text}" for text in row.get("snippet_lacks", ()) if text in snippet]
    return _with_result(faults + _unsaid(result, row), result)


def config_faults(call, row):
    result = call("check_mcp_config", config=row["config"], client=row["client"], os=row.get("os"))
    found = result.structured_content
    severities = {problem["severity"] for problem in found["problems"]}
    faults = [f"loses {text}" for text in row.get("fixed_keeps", ()) if text not in found["fixed"]]
    if "error" in severities if row["works"] else not severities:
        faults.append("wrong verdict")
    return _with_result(faults + _unsaid(result, row), result)


def leaks(call, product, row):
    results = [
        call("get_mcp_server_details", server_id=row["id"]),
        call("get_install_config", server_id=row["id"], client="cursor"),
        call("search_mcp_servers", query=row["record"].get("name", f"Sample {row['id']}"), limit=1),
    ]
    texts = [text for result in results for text in (text_of(result), _unescaped(result.structured_content))]
    texts += [file.read_text(encoding="utf-8") for file in product.folder.rglob("*.jsonl")]
    return (
        [f"leaks from {row['record']}"]
        if any(row["secret"] in text for text in (*texts, product.log))
        else []
    )


def changes_by_install(call, row):
    return _changes(
        row, call("get_install_config", server_id=row["id"], client="cursor").structured_content["snippet"]
    )


def changes_by_check(call, row):
    config = json.dumps({"mcpServers": {"x": row["entry"]}})
    return _changes(row, call("check_mcp_config", config=config, client="cursor").structured_content["fixed"])


def prose_changes(call, row):
    shown = call("get_mcp_server_details", server_id=row["id"]).structured_content["description"]
    return [] if shown == row["text"].strip() else [f"{row['text']!r} became {shown!r}"]


def package_faults(row):
    launches = read_launches({"name": "com.example/sample", "packages": [row["package"]]})
    args = [list(launch.args) for launch in launches]
    return [] if args == [row["args"]] else [f"{args} for {row['args']}"]


def _changes(row, snippet):
    (entry,) = json.loads(snippet)["mcpServers"].values() if snippet else [{}]
    is_same = all((entry.get(key) or None) == (value or None) for key, value in row["entry"].items())
    return [] if is_same else [f"{row['entry']} became {entry}"]


def _unsaid(result, row):
    forms = (text_of(result), _unescaped(result.structured_content))
    return [
        f"does not say {text}"
        for text in row.get("result_has", ())
        if not all(text in form for form in forms)
    ]


def _unescaped(value):
    """Every key and string of a structured result."""
    if isinstance(value, dict):
        return "\n".join(map(_unescaped, (*value, *value.values())))
    return "\n".join(map(_unescaped, value)) if isinstance(value, list) else str(value)


def _with_result(faults, result):
    return faults and [*faults, text_of(result)]
