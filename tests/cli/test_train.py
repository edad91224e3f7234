import gzip
import io
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nervo
from nervo.cli.tasks import infer_task


def test_the_report_leads_with_the_verdict_and_says_where_the_model_is(run, shop, write):
    Path("shop.csv.gz").write_bytes(gzip.compress(shop.write_csv().encode()))
    result = run("train", "shop.csv.gz", "--target", "last", "--ignore", "price")
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith("The model beats the baseline: AUC")
    assert "id (identifier" in result.out and "price (ignored on request)" in result.out
    assert result.out.endswith("Saved to shop.nervo.\n")
    model = nervo.load("shop.nervo")
    assert type(model) is nervo.TableClassifier and model.source_["targets"] == ("big",)
    assert list(model.predict(pl.DataFrame({"size": [1, 9], "city": "Rome"}))) == ["No", "Yes"]


def test_json_counts_the_rows_without_a_target(run, shop, write):
    file = write(shop.with_columns(price=pl.when(pl.col("id") >= 2).then("price")))
    report = run("train", file, "--target", "4", "--json").json
    assert (report["task"], report["rows"], report["rows_without_target"]) == ("regression", 198, 2)
    assert report["notes"] == ["Left out 2 rows with no 'price' (lines 2, 3)."]
    assert report["scores"].keys() == report["baseline"].keys() >= {"rmse", "mae", "r2"}
    assert report["scores"]["rmse"] < 2 < 8 < report["baseline"]["rmse"]


def test_noise_is_called_no_better_than_the_baseline(run, shop, write):
    file = write(shop.with_columns(price=np.random.default_rng(1).normal(size=200)))
    assert run("train", file, "-t", "price").out.startswith("The model is no better than the baseline")


def test_the_seed_fixes_the_model_and_an_earlier_one_is_replaced_openly(run, shop_file, regressor):
    train = ("train", shop_file, "-t", "price", "--ignore", "big")
    run(*train)
    assert run("predict", "shop.nervo", shop_file).out == run("predict", regressor, shop_file).out
    assert "in place of the earlier model" in run(*train, "--seed", 1, "--time-limit", 600).out
    assert run("predict", "shop.nervo", shop_file).out != run("predict", regressor, shop_file).out
    assert nervo.load("shop.nervo").time_limit == 600


def test_weights_count_and_are_no_input(run, shop, write):
    wrong = shop.with_columns(pl.col("price") + 100, w=0)
    file = write(pl.concat([shop.with_columns(w=1), wrong]).drop("id", "big"))
    assert run("train", file, "-t", "price", "--weight", "w", "--json").json["scores"]["rmse"] < 3
    rows = write("size,city\n5,Rome\n", "row.csv")
    assert run("predict", "new.nervo", rows).table["prediction"][0] == pytest.approx(15, abs=3)
    assert run("evaluate", "new.nervo", file, "--weight", "w", "--json").json["scores"]["rmse"] < 3


def test_several_targets(run, shop_file):
    run("train", shop_file, "-t", "price,size")
    assert run("predict", "shop.nervo", shop_file, "--interval", 0.8).table.columns[:-1] == [
        f"{kind}_{name}" for name in ("price", "size") for kind in ("prediction", "lower", "upper")
    ]
    run("train", shop_file, "-t", "big", "-t", "city")
    table = run("predict", "shop.nervo", shop_file, "--keep", "big").table
    assert (table["prediction_big"] == table["big"]).mean() > 0.9 and "probability_city_Oslo" in table
    assert run("evaluate", "shop.nervo", shop_file, "--json").json["scores"]["accuracy"] > 0.7


def test_standard_input_and_fractions_as_classes(run, shop, monkeypatch):
    text = shop.select("size", half=pl.col("size") // 4 / 2).write_csv()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run("train", "-", "-t", "half", "--task", "classification").status == 0
    assert list(nervo.load("model.nervo").classes_) == ["0.0", "0.5", "1.0"]


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", [0, 1] * 20, "classification"),
        ("y", [1.5, 2.5] * 20, "classification"),
        ("y", list(range(10)) * 20, "classification"),
        ("soil_type", list(range(30)) * 20, "classification"),
        ("y", list(range(30)) * 20, "regression"),
        ("Rating", [1, 2, 3, 4, 5] * 20, "regression"),
        ("y", np.random.default_rng(0).poisson(1.5, 500), "regression"),
        ("y", [3, 8, 9, 14, 20], "regression"),
    ],
)
def test_the_task_follows_the_target(name, values, task):
    assert infer_task(pl.Series(name, values))[0] == task


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--target"),
        (("-t", "prise"), "Did you mean 'price'?"),
        (("-t", "9"), "positions run from 1 to 5"),
        (("-t", "big", "--task", "regression"), "'big' has 'Yes' on line 2"),
        (("-t", "big,price"), "Train a model for each"),
        (("-t", "big", "--ignore", "big"), "two jobs"),
        (("-t", "big", "--weight", "city"), "a weight must be a finite number"),
        (("-t", "big", "--role", "city=colour"), "COLUMN=ROLE"),
        (("-t", "big", "--role", "city=number"), "on line 2"),
        (("-t", "big", "--seed", "-1"), "--seed"),
        (("-t", "big", "--time-limit", "nan"), "--time-limit"),
        (("-t", "big", "--efort", "best"), "--effort"),
        (("-t", "big", "-o", "absent/model.nervo"), "Cannot write absent/model.nervo"),
        (("-t", "big", "-o", "."), "it is a folder"),
    ],
)
def test_a_wrong_flag_gets_one_message(run, shop_file, flags, message):
    assert message in run("train", shop_file, *flags).error
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,\n\n2,4\ninf,5\n3,6.5\n", "'x' has an infinite value on line 5"),
        ("x,y\n1,2\n2,inf\n3,4\n", "'y' has 'inf' on line 3"),
        ("x,y\n1,a\n2,a\n", "is always 'a'"),
        ("x,y\n1,\n2,\n", "No row has a value for 'y'"),
        ("y\n1\n2\n", "no other column"),
        ("x,y\n1,2020-01-01\n2,2020-01-02\n", "holds dates"),
        ("x,y\n03/04/2020,1\n05/06/2020,2\n", "--date-order"),
    ],
)
def test_a_wrong_file_gets_one_message(run, write, text, message):
    assert message in run("train", write(text), "-t", "y").error


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nothing_but_a_model_is_replaced(run, shop, write, link):
    file, other = write(shop), write("notes", "new.nervo")
    link(file, "link.nervo")
    assert "is the input file" in run("train", file, "-t", "big", "-o", "link.nervo").error
    assert "left alone" in run("train", file, "-t", "big").error
    assert (file.read_text(), other.read_text()) == (shop.write_csv(), "notes")


def test_every_wild_file_trains_at_its_shape(run, shared_data):
    for entry in json.loads((shared_data / "wild" / "index.json").read_text(encoding="utf-8")):
        file, target = shared_data / "wild" / entry["file"], entry["target"]
        flags = ["-t", target + 1 if isinstance(target, int) else target, "--json"]
        if file.name.startswith("Algerian"):
            assert "--uneven-rows keep" in run("train", file, *flags).error
            flags += ["--uneven-rows", "keep"]
        if file.name.startswith("AirQuality"):
            assert "is -200 in 366 rows" in run("train", file, *flags).error
            flags += ["--missing", "-200"]
        report = run("train", file, *flags).json
        shape = report["rows"] + report["rows_without_target"], len(report["schema"]) + 1
        assert shape == (entry["rows"], entry["columns"]), file.name
        assert (report["task"] == "regression") == (entry["task"] == "regression"), file.name
        assert report["beats_baseline"] or entry["rows"] < 20, file.name
