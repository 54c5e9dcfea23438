"""A record that the last list had is not translated again, and no other is mistaken for one."""

import pytest

from mcp_hub_mcp.catalog.sources.hub.known_records import KnownRecords
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from tests.support.product import hub_state

RECORD = hub_state()["servers"][1] | {"favorites_count": 7, "owner": {"username": "sample"}}


@pytest.fixture
def known():
    known = KnownRecords()
    assert known.read_list([RECORD, None, {}]) == [read_listing(RECORD)]
    return known


def test_a_record_is_recognised_as_another_route_sends_it(known):
    record = RECORD | {"favorites_count": 0, "tags": RECORD["tags"][::-1]}
    assert known.find(record) == read_listing(record)


@pytest.mark.parametrize("field", sorted(RECORD.keys() - {"favorites_count"}))
def test_a_change_to_any_other_field_is_noticed(known, field):
    assert known.find(RECORD | {field: "changed"}) is None


def test_a_refresh_reuses_the_translation_but_takes_the_new_favourite_count(known):
    (server,) = known.read_list([RECORD | {"favorites_count": 8}])
    assert server.favorites_count == 8
    assert server.tools is known.find(RECORD).tools


def test_only_the_latest_list_is_remembered(known):
    known.read_list([])
    assert known.find(RECORD) is None


def test_a_record_too_deep_to_compare_is_still_read(known):
    nested = []
    for _ in range(100_000):
        nested = [nested]
    assert known.read_list([RECORD | {"extra": nested}]) == [read_listing(RECORD)]
