import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.tables import menu_calendar, read_dataset
from liftworks.tables.market.spells import spells

FIRST = pd.Timestamp("2026-03-01")


def test_the_calendar(save, tmp_path, rows, found):
    save("date,shop_id,basket\n2026-03-01,a,5\n2026-03-31,b,5\n")
    save(
        """
        shop_id,start,end,threshold,discount
        a,2026-02-01,2026-03-07,50,5
        a,2026-03-08,2026-03-14,50,5
        a,2026-03-10,2026-03-12,50,4
        a,2026-03-20,,80,9
        a,2026-03-20,9999-12-31,30,2
        b,2026-04-01,,10,1
        """,
        "campaigns.csv",
    )
    dataset = read_dataset(tmp_path)
    assert rows(menu_calendar(dataset)) == [
        ("a", "2026-03-01", "2026-03-14", ((5000, 500),)),
        ("a", "2026-03-15", "2026-03-19", ()),
        ("a", "2026-03-20", "2026-03-31", ((3000, 200), (8000, 900))),
        ("b", "2026-03-01", "2026-03-31", ()),
    ]
    assert found(dataset, "overlap") == (4,)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(-3, 12), st.integers(0, 8), st.integers(1, 3), st.integers(1, 2)), min_size=1))
def test_spells_agree_with_a_look_at_each_day(tiers):
    def menu_on(day):
        live = [tier[2:] for tier in tiers if 0 <= day - tier[0] <= tier[1]]
        return tuple(max(tier for tier in live if tier[0] == level) for level in sorted({tier[0] for tier in live}))

    day = pd.Timedelta(days=1)
    campaigns = pd.DataFrame(
        [("a", FIRST + start * day, FIRST + (start + length) * day, *tier) for start, length, *tier in tiers],
        columns=["shop_id", "start", "end", "threshold", "discount"],
    )
    calendar = spells(campaigns, ["a"], FIRST, FIRST + 9 * day)
    daily = [(date, spell.menu) for spell in calendar.itertuples() for date in pd.date_range(spell.start, spell.end)]
    assert daily == [(FIRST + number * day, menu_on(number)) for number in range(10)]
    assert (calendar["menu"] != calendar["menu"].shift()).all()
