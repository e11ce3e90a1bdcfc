"""One cell at a time: numbers, dates and levels, in the ways that people write them."""

import datetime
import zoneinfo
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rosenblatt.tables import cells, dates, zones
from rosenblatt.tables.levels import Levels, merge_spellings
from rosenblatt.tables.reading import Reading

day = datetime.datetime


def seconds(moment):
    return (moment - day(1970, 1, 1)).total_seconds()


@given(st.floats(-1e12, 1e12), st.sampled_from(["", ",", " ", "'"]))
def test_any_formatted_number_is_read_back(value, group):
    english = f"{value:,.2f}".replace(",", group)
    assert cells.number(english).first == float(f"{value:.2f}")
    assert cells.number(english.translate({44: 46, 46: 44})).second == float(f"{value:.2f}")


@given(st.datetimes(day(1950, 1, 1), day(2049, 1, 1)).map(lambda t: t.replace(microsecond=0)))
def test_any_formatted_date_is_read_back(moment):
    for form in [
        *("%d/%m/%y %H:%M:%S", "%A, %d %B %Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S", "%Y%m%dT%H%M%S"),
        *("%a %b %d %H:%M:%S %Y", "%d%b%Y:%H:%M:%S", "%Y/%m/%d %H:%M:%S UTC", "%H:%M:%S %d.%m.%Y"),
        *("%B %d, %Y at %I:%M:%S %p", "%Y-%b-%d %H:%M:%S.000", "%d-%b-%y %H:%M:%S"),
    ]:
        assert dates.date(moment.strftime(form)).first == seconds(moment), form
    assert dates.date(moment.strftime("%m-%d-%Y %H:%M:%S")).second == seconds(moment)


@pytest.mark.parametrize(
    "text",
    [
        *("1. April 2024", "1er avril 2024", "1 de abril de 2024", "Montag, 1. Apr. 2024"),
        *("2024年4月1日", "the 1st of April, 2024", "2024Q2", "Q2 2024", "2024-W14-1", "2024M04"),
        *("Apr-24", "April, 2024", "2024 Apr", "2024.04.01", "01APR2024", "Apr 1 '24", "04/2024"),
    ],
)
def test_spellings_of_one_day(text):
    assert dates.date(text)[:2] == (seconds(day(2024, 4, 1)),) * 2


@pytest.mark.parametrize(
    "text",
    [
        *("Mon, 01 Apr 2024 12:00:00 GMT", "2024-04-01 14:00 +0200", "Apr 1, 2024 8:00 AM EDT"),
        *("Mon Apr 01 2024 17:30:00 GMT+0530 (India Standard Time)", "2024-04-01T07:00:00-05:00"),
    ],
)
def test_spellings_of_one_moment(text):
    moment = dates.date(text)
    assert moment.first - moment.offset == seconds(day(2024, 4, 1, 12))


@pytest.mark.parametrize(
    "text", ["V57", "May", "10-20", "1.2.3", "Mayor 2024", "555-12-3456", "3rd"]
)
def test_what_is_no_date(text):
    assert dates.date(text) is None


@pytest.mark.parametrize(
    "text, meant",
    [
        *[("$1.2M", 1.2e6), ("850K", 85e4), ("€3bn", 3e9), ("1,5 Mio. €", 1.5e6), ("£2.5m", 2.5e6)],
        *[("-$4k", -4000), ("2 million", 2e6), ("$1,200", 1200), ("($1.5 B)", -1.5e9)],
        *[("5 pm", 61_200), ("11h50", 42_600), ("1h 30m", 5400), ("P1DT2H", 93_600)],
        *[("2 days 01:00:00", 176_400), ("1 day, 0:00:30", 86_430), ("-1 days +23:00:00", -3600)],
    ],
)
def test_amounts_and_times(text, meant):
    figure = Reading("number").figure(text)
    assert np.nanmin(figure[:2]) == np.nanmax(figure[:2]) == meant


@settings(max_examples=300)
@given(st.text("0123456789-/.,: T+hmapZ$%eQ٣²", max_size=24) | st.text(max_size=12))
def test_any_text_is_a_figure_or_none(text):
    for kind in ("number", "date"):
        figure = Reading(kind).figure(cells.tidy(text))
        assert figure is None or not np.isnan(figure[:2]).all()


@pytest.mark.parametrize("zone", ["America/Chicago", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_local_clocks_agree_with_pandas(zone):
    utc = np.random.default_rng(0).integers(0, 2e9, 3000).astype(float)
    meant = pd.to_datetime(utc, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    assert (zones.local(zone, utc) == dates.as_seconds(meant.to_numpy())).all()


@pytest.mark.parametrize(
    "years, first, last",
    [([*range(35, 91)], 1935, 1990), ([98, 99, 0, 7], 1998, 2007), ([20, 60], 1960, 2020)],
)
def test_short_years_stay_together(years, first, last):
    def read(last_year):
        return dates.years(np.array([dates.date(f"6/30/{y:02}", last_year).second for y in years]))

    found = read(dates.last_year_for(read(dates.LAST_YEAR), True))
    assert (found[0], found[-1]) == (first, last)


def test_spellings_are_merged_unless_case_is_the_meaning():
    def merged(*texts, keep_case=False):
        return {*merge_spellings(texts, cells.NO_VALUE, keep_case)}

    assert merged("yes", "Yes", " yes", "NO", "n/a") == {"yes", "NO", None}
    assert merged("Yes", "yes", keep_case=True) == {"Yes", "yes"}
    assert merged("AA", "Aa", "aa") == {"AA", "Aa", "aa"}
    assert merged("7", "7.0", 7, "007") == {"7", "007"}


@pytest.mark.parametrize(
    "level, others",
    [
        ("007", ["7", 7, 7.0, "7,0", Decimal(7)]),
        ("true", ["TRUE", True, np.True_, 1]),
        (True, ["True", "1", 1.0]),
        ("New York", ["NEW YORK", " new\xa0york", b"New York"]),
        (0.1, ["0,1", float(np.float32(0.1)), np.float32(0.1), Decimal("0.1")]),
        (float(np.float32(0.3)), [0.3, "0.3"]),
        (123_456_789, [float(np.float32(123_456_789)), "123456789.0"]),
        ("2024-01-31", ["31.1.2024", day(2024, 1, 31), np.datetime64("2024-01-31")]),
        (datetime.time(11, 50), ["11:50", "11:50 AM"]),
        (pd.Interval(0, 5), ["(0, 5]"]),
        (day(2024, 1, 31, 9), [day(2024, 1, 31, 9, tzinfo=zoneinfo.ZoneInfo("UTC"))]),
        (None, ["", "N/A", "?"]),
    ],
)
def test_a_level_is_recognised_in_any_type(level, others):
    levels = Levels(["a", "A", level, "b"])
    assert [*map(levels.find, others)] == [2] * len(others)
    assert [*map(levels.find, ["A", "B", "8", 8.5])] == [1, None, None, None]
