import json

import pytest

from absa_ray.errors import UserError
from absa_ray.insights.dates import dates
from absa_ray.insights.reviews import Breakdown, read_export


def months(cells, order):
    return [one and one[:7] for one in dates(cells, order)]


def test_a_date_keeps_its_day_only_if_it_has_one():
    cells = ["4 Mar 2025", "March 2025", "Mar-25", "2025-03", "45720", "2025-03-01T23:30:00-05:00"]
    assert dates(cells, None) == ["2025-03-04", "2025-03", "2025-03", "2025-03", "2025-03-04", "2025-03-01"]


MISREADABLE = ["4. März 2025", "7 mai 2025", "Q2 2025", "Week 10 2025", "201203", "2205-03-04"]
MARCH = [
    "2025-03-04",
    "2025/3/4",
    "20250304",
    "2025-03",
    "2025-03-31T23:30:00-05:00",
    "2025-03-04 10:11:12",
    "4 Mar 2025",
    "04-Mar-25",
    "March 4, 2025 10:11 PM",
    "March 2025",
    "Tue, 04 Mar 2025 10:11:12 GMT",
    "Reviewed in Canada on March 4, 2025",
    "Mar-25",
    "45720",
    "45720.75",
    "1741046400",
    "1741046400000",
    "1741046400000000000",
]


@pytest.mark.parametrize("settler", ["13/03/2025", "03/13/2025"])
def test_dates_that_need_no_order_are_read_alike_beside_either(settler):
    assert months([*MARCH, settler], None) == ["2025-03"] * (len(MARCH) + 1)


@pytest.mark.parametrize("cell", ["04/03/2025", "4.3.25", "04-03-2025 10:30", "04 3, 2025"])
def test_a_date_in_either_order_is_settled_by_its_column_or_the_option(cell):
    assert months([cell], "day-first") == months([cell, "25/12/2025"], None)[:1] == ["2025-03"]
    assert months([cell], "month-first") == months([cell, "12/25/2025"], None)[:1] == ["2025-04"]
    with pytest.raises(UserError, match="--date-order day-first"):
        months([cell], None)


def test_a_year_of_two_digits_may_come_first():
    with pytest.raises(UserError, match="day-first or year-first"):
        months(["25-03-04", "24-12-31"], None)
    assert months(["25-03-04", "24-12-31"], "year-first") == ["2025-03", "2024-12"]


def test_the_order_is_obeyed_around_a_months_name():
    assert months(["26-Mar-04"], "year-first") == ["2026-03"]
    assert months(["26-Mar-04"], "day-first") == ["2004-03"]


def test_a_months_name_is_followed_by_a_day_where_the_column_shows_it():
    assert months(["Jan-12", "Jan-26"], None) == ["2012-01", "2026-01"]
    assert months(["Jan-12", "Jan-31"], None) == [None, None]


def test_orders_that_contradict_each_other_are_refused():
    with pytest.raises(UserError, match="Write them alike"):
        months(["25/12/2025", "12/25/2025"], None)
    with pytest.raises(UserError, match="cannot be month-first"):
        months(["25/12/2025"], "month-first")


@pytest.mark.parametrize(
    "cell", ["", "2025", "March 4", "3 weeks ago", "99999", "174104640", "Mar 26", "31/02/2025", "5", *MISREADABLE]
)
def test_no_year_or_month_is_made_up(cell):
    assert months([cell], "day-first") == [None]


def test_ratings_and_groups_as_people_write_them(tmp_path):
    cells = ["4", "4.00E+00", "4,0", "4 stars", "4.0 out of 5 stars", "4/5", "★★★★☆", "n/a"]
    shops = ["Paris", "paris ", "Paris", "", "Rome", "Rome", "Rome", "Rome"]
    lines = [f"Review {at};{cell};{shop}" for at, (cell, shop) in enumerate(zip(cells, shops))]
    (tmp_path / "in.csv").write_text("\n".join(["text;Star Rating;shop", *lines]))
    rows = read_export(tmp_path / "in.csv", None, Breakdown(by="shop")).rows
    assert rows["stars"].fillna(0).tolist() == [4] * 7 + [0]
    assert rows["group"].tolist() == ["Paris"] * 3 + ["(blank)"] + ["Rome"] * 4


def test_ratings_on_two_scales_are_refused(tmp_path):
    (tmp_path / "in.csv").write_text("text,rating\nGood,4/5\nBad,4/10\n")
    with pytest.raises(UserError, match="mixes scales: 4/5 and 4/10"):
        read_export(tmp_path / "in.csv", None, Breakdown())


def test_a_repeat_is_a_long_text_again_in_its_group_or_a_short_one_under_its_id(tmp_path):
    long, short = "The battery went flat on the second day of our holiday.", "Bad battery"
    rows = [(1, "a", long), (2, "b", long), (3, "b", long.upper()), (4, "a", short), (5, "a", short), (5, "a", short)]
    records = [json.dumps({"id": id, "shop": f"{shop}\ud83d", "text": text}) for id, shop, text in rows]
    (tmp_path / "in.jsonl").write_text("\n".join(records))
    apart, together = (read_export(tmp_path / "in.jsonl", None, Breakdown(by=by)) for by in ("shop", None))
    assert [export.rows.query("status == 'repeated'")["row"].tolist() for export in (apart, together)] == [
        [3, 6],
        [2, 3, 6],
    ]
    assert apart.texts == together.texts
