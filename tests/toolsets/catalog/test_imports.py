"""Listing the catalog's tools needs none of the libraries that answering them does."""

import subprocess
import sys


def test_the_tools_are_defined_without_numpy_or_httpx():
    code = "import sys, mcp_hub_mcp.toolsets.catalog; print({'numpy', 'httpx'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").strip() == "set()"
