from contextlib import ExitStack

import pytest

from tests.gateway.support import Listings, User, gateways
from tests.gateway.upstream import KINDS


@pytest.fixture(scope="package")
def listed():
    with ExitStack() as stack:
        yield Listings(stack)


@pytest.fixture(scope="package")
def product(listed, tmp_path_factory):
    with gateways(1, tmp_path_factory.mktemp("gateway"), listed) as [started]:
        yield started


@pytest.fixture
def ada(product):
    return User(product, "ada")


@pytest.fixture
def bob(product):
    return User(product, "bob")


@pytest.fixture
def start(listed):
    """`start(kind)` runs and lists a server until the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(listed.serving(*args, **options))


@pytest.fixture
def upstream(start):
    return start()


@pytest.fixture(params=KINDS)
def any_upstream(request, start):
    return start(request.param)
