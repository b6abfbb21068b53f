"""What the pages of answers say, without a browser."""

import re
from datetime import date, timedelta

import polars as pl
import pytest

import foretell as ft
from foretell.results.timeline import Timeline
from tests import samples

TODAY = date(2024, 6, 1)


def day(number):
    return None if number is None else TODAY + timedelta(number)


def timeline(low, median, high, past=(-300, -600)):
    answer = pl.DataFrame({"probability": 0.5, "low": [day(low)], "median": [day(median)], "high": [day(high)]})
    steps = {"start": map(day, range(400)), "end": map(day, range(1, 401))}
    hazard = pl.DataFrame(steps).with_columns(rate=0.1, probability=0.5)
    return Timeline(
        "a", answer, hazard, pl.Series(list(map(day, past)), dtype=pl.Date), (TODAY, day(3)), "3 days", "day"
    )


@pytest.mark.parametrize(
    ("quantiles", "words"),
    [
        ((2, 2, 2), "It is due on 2024-06-03, with a chance of 80% or more."),
        ((9, 10, 11), "It is due around 2024-06-11, and comes between 2024-06-10 and 2024-06-12"),
        ((2, 2, None), "It is due around 2024-06-03, but may come much later or never."),
        ((1, 7, 23), "It has an even chance to come by 2024-06-08"),
        ((1, None, None), "it does not come within the model's reach"),
    ],
)
def test_only_a_gathered_chance_is_called_due(quantiles, words):
    assert words in timeline(*quantiles).summary


@pytest.mark.parametrize("past", [(), (-1,), (-300, -600)])
@pytest.mark.parametrize("due", [2, 12, 300])
def test_neither_a_long_past_nor_a_distant_due_time_squeezes_the_horizon(due, past):
    *before, axes, _ = timeline(due, due, due, past).figure().axes
    start, end = axes.get_xlim()
    assert end - start == (15 if due == 12 else 9)
    assert [strip.get_xlim()[1] for strip in before] == [start] * bool(past)


def test_a_date_in_a_sentence_stays_on_one_line():
    assert 'It is due on <span class="time">2024-06-03</span>, with' in timeline(2, 2, 2).to_html()


def test_a_page_names_its_model_and_record():
    model, asked = samples.fitted(), {"subject": "g0m0", "relation": "calls", "within": 3}
    for answer in (model.timeline(**asked), model.explain(**asked), model.explain_expect(**asked, checks=0)):
        assert "evidence model, whose record has 840 events from 0 to 59" in answer.to_html()
    assert "has 548 facts" in samples.fitted("evidence", "facts").explain_effects("quake1").to_html()


def test_namesakes_are_told_apart_and_files_have_no_folder(tmp_path):
    rows = pl.DataFrame({"subject": "g0m0", "relation": "calls", "object": ["x1", "x2"], "name": "Lee", "time": 60})
    rows.write_csv(path := tmp_path / "later.csv")
    model = samples.fitted().update(ft.read(path, object_label="name"))
    model.update(samples.table([("x1", "calls", "x2", 61)]))
    page = model.explain(subject="g0m0", relation="calls", object="x2").to_html()
    for place in ("<td>{}</td>", "<span>{}</span>"):
        assert all(place.format(f"Lee ({name})") in page for name in ("x1", "x2"))
    assert "<td>later.csv</td>" in page
    assert str(tmp_path) not in page
    assert re.search(r"<td>Lee \(x2\)</td><td[^>]*>61</td><td[^>]*>–</td>", page)
