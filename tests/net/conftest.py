import os

import pytest

from mcp_hub_mcp.net.network import tls_context


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True, scope="module")
def no_lasting_trust():
    """A context is built, and warned of, once in a process, which other tests share."""
    yield
    tls_context.cache_clear()
