import numpy as np
import pandas as pd
import pytest
from ab.made_up import ad_counts, evaluated, row_of, said, saved, two_periods, users
from scipy import stats
from statsmodels.stats.multitest import multipletests

from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables.sheets import formats

SPEND = {"metrics": ["spend"]}


def test_the_chain_difference_of_the_dmcnet_papers_table_4(tmp_path):
    means = {"treatment": [(1019.61, 23.4), (1083.45, 24.34)], "control": [(1207.11, 28.74), (1216.89, 29)]}
    rows = [
        (f"{arm}{size}", arm, period, round(gmv * size, 4), round(orders * size, 4))
        for arm, weeks in means.items()
        for period, (gmv, orders) in zip(["before", "after"], weeks, strict=True)
        for size in (0.5, 1, 1.5)
    ]
    frame = pd.DataFrame(rows, columns=["shop_id", "arm", "period", "net_gmv", "orders"])
    evaluation = evaluated(frame, tmp_path, "control", preset="shops")
    chains = evaluation.table().set_index("metric")["chain_difference"]
    assert chains.to_dict() == pytest.approx({"gmv": 0.0545, "orders": 0.0311, "order_value": 0.0225}, abs=2e-4)
    assert "The metric ctr was left out, for lack of displays and visits." in said(evaluation)


def test_more_discount_is_never_better(tmp_path):
    frame = users(lift=0.2).assign(orders=100, triggered_orders=lambda f: f["spend"], discounts=lambda f: f["spend"])
    verdicts = evaluated(frame, tmp_path).table().set_index("metric")["verdict"]
    assert verdicts[["triggered_share", "discount_cost"]].tolist() == ["higher", "higher"]
    own = {"discounts": "worse", "discountCost=spend": "worse", "sales_after_discount=spend": "better"}
    assert evaluated(frame, tmp_path, metrics=list(own)).table()["verdict"].tolist() == list(own.values())


def test_lower_cpa_and_nthr_are_better(tmp_path):
    table = evaluated(ad_counts(), tmp_path).table().set_index("metric")
    assert (table.loc[["cpa", "nthr_p"], "lift_high"] < 0).all()
    assert table.loc[["cpa", "nthr_p", "cvr", "ctr"], "verdict"].tolist() == [*["better"] * 3, "not yet known"]
    own = {"metrics": ["waste=non_target_clicks/clicks"]}
    assert row_of(evaluated(ad_counts(), tmp_path, **own), "waste")["verdict"] == "worse"
    assert row_of(evaluated(ad_counts(), tmp_path, lower_is_better=["waste"], **own), "waste")["verdict"] == "better"


def test_the_correction_is_holms_and_decides_the_verdict(tmp_path):
    rng, arm = np.random.default_rng(1), np.repeat(["old", "a", "b"], [110, 100, 90])
    frame = pd.DataFrame({f"m{n}": rng.normal(10 + 0.1 * n * (arm != "old")) for n in range(6)})
    evaluation = evaluated(frame.assign(arm=arm), tmp_path, metrics=list(frame))
    table = evaluation.table()
    for _, family in table.groupby(table["metric"] == "m0"):  # the first metric decides, and is corrected apart
        assert family["p_adjusted"].tolist() == pytest.approx(multipletests(family["p_value"], method="holm")[1])
    assert ((table["verdict"] == "better") == (table["p_adjusted"] < 0.05)).all()
    doubtful = table[(table["p_value"] < 0.05) & (table["verdict"] == "not yet known")]
    assert len(doubtful)
    assert doubtful["note"].str.contains("among 10 comparisons").all()
    assert evaluation.sample_ratio.p_value == pytest.approx(stats.chisquare([110, 100, 90]).pvalue)

    primary = row_of(evaluated(frame.assign(arm=arm), tmp_path, metrics=list(frame), primary="m2"), "m2")
    assert primary["p_adjusted"].tolist() == pytest.approx(multipletests(primary["p_value"], method="holm")[1])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_daily_rows_in_any_order_and_in_pieces_give_the_result_of_their_sums(tmp_path, monkeypatch, suffix):
    sums = two_periods(60, 20)
    sums["spend"] = (sums["spend"] / 50) ** 12 // 0.01  # skewed, and whole
    expected = evaluated(sums, tmp_path, **SPEND).table()
    days = [sums.assign(spend=7.0), sums.assign(spend=0.25), sums.assign(spend=sums["spend"] - 7.25)]
    shuffled, path = pd.concat(days).sample(frac=1, random_state=0), tmp_path / f"days.{suffix}"
    getattr(shuffled, f"to_{suffix}")(path, index=False)
    monkeypatch.setattr(formats, "PIECE_BYTES", 2000)
    pd.testing.assert_frame_equal(evaluate_trial(path, "old", **SPEND).table(), expected)


def test_a_spreadsheets_habits_change_nothing(tmp_path):
    frame = users(20, 20, lift=0.2).assign(bought=lambda frame: (frame["spend"] > 50).astype(int))
    options = {"metrics": ["spend", "bought"]}
    expected = evaluated(frame, tmp_path, **options).table()
    dressed = frame.assign(user_id=" " + frame["user_id"], bought=frame["bought"].map({0: "no", 1: "YES"}))
    text = dressed.set_axis(["User ID", "Variant", "Spend (EUR)", "Bought"], axis=1).to_csv(
        sep=";", decimal=",", index=False
    )
    (tmp_path / "excel.csv").write_text(f"Our trial\n\n{text}Total;;2200,00;\n", encoding="utf-16", newline="\r\n")
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    for name in ("excel.csv", "book.xlsx"):
        pd.testing.assert_frame_equal(evaluate_trial(tmp_path / name, "old", **options).table(), expected)


@pytest.mark.parametrize("mark", ",.")
def test_the_mark_in_a_count_groups_thousands(tmp_path, mark):
    frame = ad_counts().drop(columns="income")  # its decimal points would settle the mark
    grouped = frame.assign(displays=[f"{count:,}".replace(",", mark) for count in frame["displays"]])
    pd.testing.assert_frame_equal(evaluated(grouped, tmp_path).table(), evaluated(frame, tmp_path).table())


def test_without_a_unit_column_each_row_is_a_unit(tmp_path):
    frame = users().drop(columns="user_id").rename(columns={"arm": "segment"})
    evaluation = evaluated(frame, tmp_path, headers={"arm": "segment"}, **SPEND)
    assert evaluation.counts == {"new": 200, "old": 200}
    assert "Each row was taken as one unit" in said(evaluation)


def cell(column, value):
    return lambda frame: frame.astype({column: object}).assign(
        **{column: lambda f: f[column].mask(f.index == 3, value)}
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (cell("spend", "lots"), {}, "row 5, column 'spend': 'lots' is not a number"),
        (cell("spend", "inf"), {}, "row 5, column 'spend'"),
        (lambda frame: frame.assign(spend="1.234"), {}, "ambiguous"),
        (cell("arm", None), {}, "row 5, column 'arm': an empty cell"),
        (cell("user_id", None), {}, "row 5, column 'user_id': an empty cell"),
        (cell("user_id", "1.23457E+15"), {}, "spreadsheet has rounded"),
        (cell("period", "later"), {}, "'later' is not a period"),
        (lambda frame: frame.assign(period="before"), {}, "only rows from before"),
        (lambda frame: frame.drop(columns="user_id"), {}, "cannot be paired"),
        (lambda frame: frame[:0], {}, "a header and no rows"),
        (lambda frame: frame.assign(arm="old"), {}, "nothing to compare"),
        (lambda frame: frame.replace({"new": "OLD"}), {}, "only in their capitals"),
        (lambda frame: frame.replace({"new": "old."}), {}, "a full stop"),
        (None, {"metrics": ["spent"]}, "did you mean 'spend'"),
        (None, {"metrics": ["rate=spend/"]}, "NAME=NUMERATOR/DENOMINATOR"),
        (None, {"metrics": []}, "neither preset"),
        (None, {"metrics": [], "preset": "ads"}, "No metric of --preset ads"),
        (None, {"primary": "gmv"}, "the metrics are spend"),
        (None, {"split": {"old": 0.5, "knew": 0.5}}, "no share for 'new'"),
        (None, {"headers": {"unit": "shop"}}, "no column 'shop'"),
        (None, {"headers": {"arm": "spend"}}, "over 50 values of arm"),
        (None, {"segments": ["period"]}, "both 'after' and 'before'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, change, options, message):
    frame = two_periods(30, 30)
    with pytest.raises(InputError, match=message):
        evaluate_trial(saved(change(frame) if change else frame, tmp_path / "bad.csv"), "old", **SPEND | options)


@pytest.mark.parametrize("text", ["a=0.2,b=0.8", "a=20%, b=80%", "a=20,b=80", "a=75,b=300", "a=1,b=4"])
def test_a_split_may_be_written_in_several_ways(text):
    assert parse_split(text) == pytest.approx({"a": 0.2, "b": 0.8})


@pytest.mark.parametrize("text", ["a=1", "a=0.5,b=0.3", "a=0.5,a=0.5", "a=0,b=1", "0.5,0.5", "a=nan,b=1", "a=x,b=1"])
def test_a_split_that_makes_no_sense_is_refused(text):
    with pytest.raises(InputError, match="--split"):
        parse_split(text)


def test_a_unit_is_one_however_its_spaces_are_stored(tmp_path):
    frame = two_periods(10, 10).replace({"user_id": {"u3": "Main St"}})
    pasted = frame.assign(user_id=frame["user_id"].mask(frame.index == 3, "Main\u00a0St"))
    expected = evaluated(frame, tmp_path, **SPEND).table()
    pd.testing.assert_frame_equal(evaluated(pasted, tmp_path, **SPEND).table(), expected)
