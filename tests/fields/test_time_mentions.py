import polars as pl
import pytest

from er.fields.scan import scan


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("dinner 19:45", {"19:45"}),
        ("dinner 7:45 p.m.", {"19:45"}),
        ("dinner 7.45pm", {"19:45"}),
        ("dîner 19h45", {"19:45"}),
        ("um 19 Uhr", {"19:00"}),
        ("quarter to 8 in the evening", {"19:45"}),
        ("half past nine in the morning", {"09:30"}),
        ("seven thirty pm", {"19:30"}),
        ("evening 7:45", {"19:45"}),
        ("a las 7 y media de la tarde", {"19:30"}),
        ("晚上7点半", {"19:30"}),
        ("19時45分", {"19:45"}),
        ("12 am", {"00:00"}),
        ("at noon", {"12:00"}),
        ("dinner 7:45", {"07:45", "19:45"}),
        ("train 07:45", {"07:45"}),
        ("2022-10-21T10:20:00+02:00", {"10:20"}),
        ("19.45 EUR", set()),
        ("7 people", set()),
    ],
)
def test_times(text, times):
    minutes = scan(pl.Series([text])).times["minute"]
    assert {f"{minute // 60:02}:{minute % 60:02}" for minute in minutes} == times


def test_german_am_does_not_swallow_a_fee():
    assert scan(pl.Series(["80 EUR, Gebühr 3 am 21.10.2022"])).amounts.filter(role="fee")["value"].to_list() == [3]
