"""The labelled listings and configs of tests/data/cases, through a real server."""

import pytest

from tests.install import cases

ROWS = cases.rows_in(cases.FOLDER)


def each(kind):
    return pytest.mark.parametrize(
        "row", ROWS[kind], ids=range(1, len(ROWS[kind]) + 1)
    )  # its line in the file


@pytest.fixture(scope="module")
def listings(tmp_path_factory):
    rows = [row for kind in ("listings", "secrets", "plain", "prose") for row in ROWS[kind]]
    with cases.serving(rows, tmp_path_factory.mktemp("listings")) as served:
        yield served


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    with cases.serving(ROWS["configs"], tmp_path_factory.mktemp("configs")) as (call, _):
        yield call


@each("listings")
def test_a_messy_listing_gets_the_right_config(listings, row):
    assert cases.listing_faults(listings[0], row) == []


@each("secrets")
def test_a_secret_left_in_a_listing_reaches_no_result_log_or_file(listings, row):
    assert cases.leaks(*listings, row) == []


@each("plain")
def test_an_entry_with_no_secret_is_changed_by_neither_tool(listings, check, row):
    assert cases.changes_by_install(listings[0], row) + cases.changes_by_check(check, row) == []


def test_descriptions_with_no_secret_are_shown_whole_but_for_one_in_forty(listings):
    changed = [change for row in ROWS["prose"] for change in cases.prose_changes(listings[0], row)]
    assert len(changed) <= len(ROWS["prose"]) / 40, changed


@each("configs")
def test_a_pasted_config_gets_the_right_verdict(check, row):
    assert cases.config_faults(check, row) == []


def test_the_held_out_rates_are_no_worse_than_the_docs_say(tmp_path):
    rows = cases.rows_in(cases.FOLDER / "held-out")
    with cases.serving([row for kind in cases.KINDS for row in rows[kind]], tmp_path) as (call, product):
        assert sum(bool(cases.leaks(call, product, row)) for row in rows["secrets"]) <= 1
        assert sum(bool(cases.prose_changes(call, row)) for row in rows["prose"]) <= 5
        assert [it for row in rows["plain"] for it in cases.changes_by_install(call, row)] == []
        assert [it for row in rows["plain"] for it in cases.changes_by_check(call, row)] == []
        assert [it for row in rows["configs"] for it in cases.config_faults(call, row)] == []


@each("packages")
def test_a_registry_package_gets_the_right_arguments(row):
    assert cases.package_faults(row) == []
