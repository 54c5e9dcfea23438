"""A lasting failure is logged once."""

import logging

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.outage import Outage


def test_a_failure_is_logged_again_only_if_it_changes_or_comes_back(caplog):
    outage = Outage(logging.getLogger(__name__), "Nothing works.")
    logged = []
    for exit_code in (1, 1, 2, None, 2):
        with outage.attempt():
            if exit_code:
                raise OperatorError("runtime.child_ended", exit_code=exit_code)
        logged.append(len(caplog.records))
    assert logged == [1, 1, 2, 2, 3]
