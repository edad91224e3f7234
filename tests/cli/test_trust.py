from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import nervo
from nervo.models.table.checkpoint import Checkpoint

PRICE = ("-t", "price", "--ignore", "big")


def test_dates_mean_the_latest_period_unless_overridden(run, shop, write):
    file = write(shop.with_columns(day=pl.Series([date(2024, 1, 1) + timedelta(n) for n in range(200)])))
    result = run("train", file, *PRICE)
    assert "on 40 held-out rows of the latest period" in result.out and "'day' = 2024-06-09" in result.out
    assert run("train", file, *PRICE, "--split", "random", "--json").json["rows_scored"] == 200
    assert run("train", file, *PRICE, "--time", "id", "--json").json["split"]["time"] == "id"
    assert "neither dates nor numbers" in run("train", file, *PRICE, "--time", "city").error


def test_a_key_is_pointed_out_and_groups_stay_whole(run, shop, write):
    file = write(shop.with_columns(pl.col("id") // 5))
    said = run("train", file, *PRICE).out
    assert said.index("name it with --group") < said.index("Task")
    report = run("train", file, *PRICE, "--group", "id", "--json").json
    assert (report["split"]["kind"], report["notes"]) == ("groups", [])
    assert run("inspect", file, *PRICE, "--group", "id", "--json").json["schema"][0]["role"] == "ignored"


def test_far_rows_are_marked_and_get_wider_intervals(run, regressor, write):
    result = run("predict", regressor, write("size,city\n5,Rome\n30,Rome\n"), "--interval", 0.9)
    near, far = result.table.rows(named=True)
    assert (near["novel"], far["novel"]) == (False, True) and "marks 1 of 2 rows" in result.err
    assert far["lower"] < 90 < far["upper"] and near["upper"] - near["lower"] < 5


def test_a_rare_class_gets_a_threshold(run, shop, write):
    rare = shop["size"].to_numpy() + np.random.default_rng(3).normal(0, 4, 200) > 12
    file = write(shop.select("size", "city", left=rare))
    assert "average precision" in run("train", file, "-t", "left").out
    threshold = nervo.load("new.nervo").threshold_
    for flags, least in [((), threshold), (("--threshold", 0.05), 0.05)]:
        result = run("predict", "new.nervo", file, *flags)
        assert result.table["prediction"].equals(result.table["probability_true"] >= least)
        assert f"from a probability of {least} up" in result.err and least < 0.5
        cut = run("evaluate", "new.nervo", file, *flags, "--json").json["cut"]
        assert cut["recall"] == metrics.recall_score(rare, result.table["prediction"]) > 0
    top = run("predict", "new.nervo", file, "--top", 7).table.sort("rank")
    assert top["prediction"].to_list() == [True] * 7 + [False] * 193
    assert top["probability_true"].is_sorted(descending=True)
    assert "not both" in run("predict", "new.nervo", file, "--top", 7, "--threshold", 0.2).error


def test_a_regression_has_no_threshold(run, regressor, shop_file):
    assert "two classes" in run("predict", regressor, shop_file, "--top", 3).error


def test_a_code_in_the_target_stops_until_it_is_settled(run, shop, write):
    file = write(shop.with_columns(price=pl.when(pl.col("id") < 9).then(-200).otherwise("price")))
    assert "'price' is -200 in 9 rows" in run("train", file, *PRICE).error
    assert "--missing -200" in run("inspect", file, *PRICE).out
    assert run("train", file, *PRICE, "--missing", -200, "--json").json["rows"] == 191
    assert run("train", file, *PRICE, "--missing", "none", "--json").json["rows"] == 200


def test_a_leak_is_named_beside_the_scores(run, shop, write):
    noise = np.random.default_rng(4).random(200)
    file = write(shop.select("city", left=noise < 0.3, fee=pl.when(pl.Series(noise < 0.2)).then("size")))
    result = run("train", file, "-t", "left")
    assert result.out.index("Possible leak: column 'fee'") < result.out.index("Task") and not result.err
    report = run("train", file, "-t", "left", "--json").json
    assert report["scores_without_leaks"]["auc"] < 0.62 < 0.72 < report["scores"]["auc"]


@pytest.mark.parametrize("target", ["price", "big"])
def test_out_of_fold_predictions_give_the_reported_score(run, shop, write, target):
    file = write(shop.select("size", "city", pl.when(pl.col("id") > 0).then(target)))
    scores = run("train", file, "-t", target, "--oof", "oof.csv", "--json").json["scores"]
    table = pl.read_csv("oof.csv")
    assert table["line"].to_list() == list(range(3, 202)) and table["actual"].equals(shop[target][1:])
    if target == "price":
        assert metrics.root_mean_squared_error(table["actual"], table["prediction"]) == pytest.approx(
            scores["rmse"]
        )
    else:
        assert (table["actual"] == table["prediction"]).mean() == pytest.approx(scores["accuracy"])


@pytest.mark.parametrize("flag", ["--oof", "--report"])
def test_other_outputs_replace_neither_input_nor_model(run, shop_file, flag):
    assert "is the input file" in run("train", shop_file, *PRICE, flag, shop_file).error
    assert "a file of its own" in run("train", shop_file, *PRICE, flag, "./shop.nervo").error


def test_the_report_replaces_no_other_file(run, shop_file, write):
    notes = write("mine", "notes.txt")
    assert "not a web page" in run("train", shop_file, *PRICE, "--report", notes).error
    assert notes.read_text() == "mine"


def test_reasons_and_the_report(run, shop_file, write):
    assert run("train", shop_file, *PRICE, "--report", "page.html").status == 0
    assert "price" in Path("page.html").read_text(encoding="utf-8")
    table = run("predict", "shop.nervo", write("size,city\n9.9,Rome\n"), "--reasons", 1).table
    assert table["reason_1"][0].startswith("size = 9.9 (+")
    both = run("predict", "shop.nervo", write("size,city\n9.9,Rome\n"), "--reasons", 2).table
    assert "city = Rome (" in both["reason_2"][0]


def test_checkpoints(run, shop_file):
    assert "starts afresh" in run("train", shop_file, *PRICE, "--resume").err
    stale = Path("shop.nervo.checkpoint")
    Checkpoint("another job", (1, 1), {}).save(stale)
    assert run("train", shop_file, *PRICE).status == 0 and not stale.exists()
    stale.write_text("notes")
    assert "is not a checkpoint" in run("train", shop_file, *PRICE).error and stale.read_text() == "notes"


@pytest.mark.parametrize(
    "damage",
    [{"targets": 3}, {"targets": ("a", "b")}, {"columns": {"size": "colour"}}, {"style": {}}, {"weight": 1}],
)
def test_a_damaged_source_is_refused(run, regressor, shop_file, damage):
    model = nervo.load(regressor)
    model.source_ |= damage
    model.save("odd.nervo")
    assert "is damaged" in run("predict", "odd.nervo", shop_file).error
