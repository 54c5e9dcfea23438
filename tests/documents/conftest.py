import pytest

from mcp_hub_mcp.documents.worker import outcome_of
from tests.documents.files import write


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    """What a file of this name and content becomes: the worker's own function, without the process."""
    folder = tmp_path_factory.mktemp("formats").resolve()
    return lambda name, content: outcome_of(folder, write(folder, {name: content}) / name)
