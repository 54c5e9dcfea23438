import logging

import pytest


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    """Whatever a server does, no library's warning or traceback may reach the terminal."""
    yield
    records = [each for each in caplog.get_records("call") if each.threadName == "MainThread"]
    assert [each.getMessage() for each in records if each.levelno >= logging.WARNING] == []
