"""A record that the last list had is not translated again, and no other is mistaken for one."""

import pytest

from mcp_hub_mcp.catalog.snapshot import Snapshot, SnapshotFile
from mcp_hub_mcp.catalog.sources.hub.known_records import is_read_from, read_list
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from tests.support.product import hub_state

RECORD = hub_state()["servers"][1] | {"favorites_count": 7, "owner": {"username": "sample"}}
KNOWN = read_listing(RECORD)


def test_a_record_is_recognised_as_another_route_sends_it():
    assert is_read_from(KNOWN, RECORD | {"favorites_count": 0, "tags": RECORD["tags"][::-1]})


@pytest.mark.parametrize("field", sorted(RECORD.keys() - {"favorites_count"}))
def test_a_change_to_any_other_field_is_noticed(field):
    assert not is_read_from(KNOWN, RECORD | {field: "changed"})


def test_a_refresh_reuses_the_translation_but_takes_the_new_favourite_count():
    same, favored = read_list([RECORD, None, {}, {"id": []}, RECORD | {"favorites_count": 8}], [KNOWN])
    assert same is KNOWN
    assert favored.favorites_count == 8
    assert favored.tools is KNOWN.tools


def test_a_record_is_recognised_after_a_restart(tmp_path):
    SnapshotFile(tmp_path, "key").save(Snapshot((KNOWN,), taken_at=1.0))
    (saved,) = SnapshotFile(tmp_path, "key").load().servers
    assert read_list([RECORD], [saved])[0] is saved


def test_a_record_too_deep_to_compare_is_read_each_time():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    (first,) = read_list([RECORD | {"extra": nested}], [KNOWN])
    assert first == KNOWN
    assert read_list([RECORD | {"extra": nested, "name": "Other"}], [first])[0].name == "Other"
