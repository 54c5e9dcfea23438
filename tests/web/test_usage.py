"""What the site's visitors add to the usage that search learns from and that `insights` reports."""

import json
import sqlite3
from contextlib import closing

from tests.support.product import run
from tests.web.catalog import open_site
from tests.web.visitor import Visitor


def test_searches_and_the_configs_opened_after_them_are_noted(tmp_path):
    with open_site(tmp_path, MCP_HUB_USAGE="true") as site, Visitor(site.url) as visitor:
        ledger = visitor.open("/servers", q="books of account").click("Ledger")  # before choosing a client
        ledger.click("Next")
        visitor.head(ledger.address)

        site.call("search_mcp_servers", query="salaries")  # in the editor, by the same person
        visitor.open("/collection", server="4", client="zed")

        visitor.open("/", q="zzzzqqq")
        visitor.open("/servers/xxxxqqq")

    report = json.loads(run(tmp_path, "insights", "--json", MCP_HUB_USAGE="true").stdout)
    assert (
        report["unmet_needs"] == []
    )  # a person's own words are no evidence that the catalog lacks something
    assert [(row["name"], row["requests"]) for row in report["servers"]] == [("Ledger", 1), ("Payroll", 1)]
    assert report["clients"] == [{"client": "zed", "requests": 1}]
    with closing(sqlite3.connect(next((tmp_path / "catalog").glob("*.sqlite3")))) as store:
        choices = store.execute("SELECT query FROM catalog_choices ORDER BY id").fetchall()
    assert choices == [("books of account",), ("salaries",)]
