"""The configs in docs/clients.md, each checked for the clients named after its fence."""

import pytest

from mcp_hub_mcp.install import CLIENTS
from tests.docs.pages import FENCED, text
from tests.install.checking import checked, faults

BLOCKS = FENCED.findall(text("clients.md"))


@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_has_examples_that_pass_the_checker(client):
    examples = [body for _, clients, body in BLOCKS if client in clients.split()]
    assert examples
    assert [faults(checked(body, client)) for body in examples] == [[]] * len(examples)
