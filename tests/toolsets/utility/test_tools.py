"""The utility tools as a client sees them."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.conftest import blocking
from tests.support.product import ROOT, over_stdio, text_of


@pytest.fixture(scope="module")
def utility(tmp_path_factory):
    # With no system zone database, as on Windows.
    connection = over_stdio(tmp_path_factory.mktemp("utility"), "--toolsets", "utility", PYTHONTZPATH="")
    with blocking(connection) as client:
        yield client


def test_calculate_answers_an_equation(utility):
    result = utility.call("calculate", expression=" 2 ^ 64 ×\n1 = ")
    assert text_of(result) == "2 ^ 64 × 1 = 18446744073709551616"
    assert result.structured_content == {"expression": "2 ^ 64 × 1", "result": "18446744073709551616"}


def test_calcular_answers_the_bare_number_even_with_a_stray_argument(utility):
    assert utility.call("calcular", expressao=12).structured_content == {"result": "12"}
    assert text_of(utility.call("calcular", expressao="(2 + 3) * 4", stray=1)) == "20"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1/0", "Division by zero"),
        ("9**9**9", "too large"),
        ("abs(1)", "'abs'"),
        ("(" * 100_000, "1000 char"),
    ],
    ids=["zero", "power", "call", "long"],
)
def test_a_failure_is_an_error_under_both_names(utility, expression, cause):
    for result in (
        utility.call("calculate", expression=expression),
        utility.call("calcular", expressao=expression),
    ):
        assert result.is_error
        assert cause in text_of(result)


def test_the_manuals_examples_hold(utility):
    manual = (ROOT / "docs/utility-and-agent.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([^`]+)` \| `([-\d.e+]+)` \|", manual, re.MULTILINE)
    assert rows
    assert [(typed, text_of(utility.call("calcular", expressao=typed))) for typed, _ in rows] == rows


def test_agora_answers_the_bare_time_in_utc(utility):
    before = datetime.now(UTC).replace(microsecond=0)
    result = utility.call("agora", random_string="some clients send one")
    told = datetime.fromisoformat(text_of(result))
    assert before <= told <= datetime.now(UTC)
    assert told.utcoffset() == timedelta(0)
    assert result.structured_content["time"] == text_of(result)


@pytest.mark.parametrize(
    ("given", "zone", "hours"),
    [(None, "UTC", 0), ("Asia/Kolkata", "Asia/Kolkata", 5.5), (" america/la paz", "America/La_Paz", -4)],
)
def test_current_time_answers_in_the_zone(utility, given, zone, hours):
    before = datetime.now(UTC).replace(microsecond=0)
    result = utility.call("current_time", timezone=given)
    told = datetime.fromisoformat(time := result.structured_content["time"])
    assert before <= told <= datetime.now(UTC)
    assert told.utcoffset() == timedelta(hours=hours)
    assert result.structured_content == {"time": time, "weekday": f"{told:%A}", "timezone": zone}
    assert text_of(result) == f"{time} ({told:%A}, {zone})"


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("New York", "Did you mean America/New_York?"),
        ("Asia/Seol", "Did you mean Asia/Seoul?"),
        *(
            (name, "Use an IANA name")
            for name in ("GMT+9", "Asia/", "../zone", "tzdata.zi", "localtime", "a\0")
        ),
    ],
)
def test_an_unknown_zone_gets_advice(utility, given, advice):
    result = utility.call("current_time", timezone=given)
    assert result.is_error
    assert advice in text_of(result)
