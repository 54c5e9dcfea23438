import pytest

from tests.web.catalog import open_site
from tests.web.visitor import Visitor


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site")) as product:
        yield product


@pytest.fixture
def visitor(site):
    with Visitor(site.url) as visitor:
        yield visitor
