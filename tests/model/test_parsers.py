import pytest
from hypothesis import given
from hypothesis import strategies as st

from swcctl.controllers.socialweb import RELAY
from swcctl.model.errors import InputError
from swcctl.model.selectors import matches
from swcctl.model.times import format_age, parse_duration, parse_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30s", 30), ("1h30m", 5400), ("500ms", 0.5), ("1.5m", 90), (" 7 ", 7), ("2d", 172800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "s", "-1s", "1w", "1h 30m", "1m5", "nan", "1e9"])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@given(st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(["s", "m", "h"])), min_size=1))
def test_a_duration_is_the_sum_of_its_terms(terms):
    expected = sum(number * {"s": 1, "m": 60, "h": 3600}[unit] for number, unit in terms)
    assert parse_duration("".join(f"{number}{unit}" for number, unit in terms)) == expected


@pytest.mark.parametrize(
    ("seconds", "age"), [(-3, "0s"), (119, "119s"), (120, "2m"), (7200, "2h"), (172800, "2d")]
)
def test_ages(seconds, age):
    assert format_age(seconds) == age


def test_a_time_needs_its_zone():
    assert parse_time("2026-01-01T02:00:00+02:00") == parse_time("2026-01-01T00:00:00Z") is not None
    assert parse_time("2026-01-01T00:00:00") is None


@pytest.mark.parametrize(
    ("selector", "holds"),
    [
        ("", True),
        ("a=1, b", True),
        ("a==2", False),
        ("c!=1", True),
        ("!a", False),
        ("a in (1, 2),b notin (x)", True),
        ("c in (1)", False),
        ("b=", True),
    ],
)
def test_selectors(selector, holds):
    assert matches(selector, {"a": "1", "b": ""}) is holds


@pytest.mark.parametrize("selector", ["=a", "a=b=c", "a in 1", "a,"])
def test_what_is_not_a_selector(selector):
    with pytest.raises(InputError):
        matches(selector, {})


def test_the_names_of_a_kind():
    assert all(
        map(
            RELAY.answers_to,
            ["Relay", "RELAYS", "relay.socialweb.computer", "relays.v1alpha1.socialweb.computer"],
        )
    )
    assert not any(map(RELAY.answers_to, ["relay.", "relay.other.example", "relaystatus"]))
