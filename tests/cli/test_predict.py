import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nervo


def test_classes_come_in_order_with_their_probabilities(run, classifier, shop, shop_file):
    result = run("predict", classifier, shop_file, "--keep", "id")
    table = result.table
    assert (
        table.columns == ["id", "prediction", "probability_No", "probability_Yes", "novel"] and not result.err
    )
    assert table["id"].equals(shop["id"]) and (table["prediction"] == shop["big"]).mean() > 0.95
    np.testing.assert_array_equal(table[:, 2:4], nervo.load(classifier).predict_proba(shop))


def test_intervals_to_parquet(run, regressor, shop, shop_file):
    result = run("predict", regressor, shop_file, "--interval", 0.9, "-o", "out.parquet")
    assert (result.out, result.err) == ("", "Wrote 200 predictions to out.parquet.\n")
    table = pl.read_parquet("out.parquet")
    np.testing.assert_array_equal(table["lower", "upper"], nervo.load(regressor).predict_interval(shop, 0.9))


def test_kept_columns_are_as_written_and_never_formulas(run, regressor, write):
    file = write("code,note,size,city\n007,=1+1,2.50,Rome\n1.10,03/04/2020,3,Rome\n")
    lines = run("predict", regressor, file, "--keep", "code,note", "--keep", "size").out.splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines[1:]] == ["007,'=1+1,2.50", "1.10,03/04/2020,3"]


@pytest.mark.parametrize(
    "text",
    ["City;SIZE\n oslo. ;2,5\n", '{"size": 2.5, "city": "Oslo"}\n', "7,2.5,Oslo,Yes\n", "7,2.5,Oslo,1,No\n"],
)
def test_one_row_predicts_the_same_however_it_is_saved(run, regressor, write, text):
    expected = nervo.load(regressor).predict(pl.DataFrame({"size": [2.5], "city": ["Oslo"]}))
    assert run("predict", regressor, write(text)).table["prediction"].to_list() == list(expected)


def test_one_row_is_read_as_the_training_file_was(run, write):
    rows = [
        f"{1 + n % 28:02}/{1 + n % 12:02}/2020;{n % 7},25;{'NA' if n % 2 else 'DE'};{n % 7}"
        for n in range(90)
    ]
    file = write("\n".join(["day;amount;land;y", *rows]), "train.csv")
    run("train", file, "-t", "y", "--task", "regression", "--text", "land", "--missing", "-200")
    short = run("predict", "train.nervo", write("day;amount;land\n03/04/2020;1,234;NA\n03/04/2020;-200;DE\n"))
    meant = pl.DataFrame({"day": ["2020-04-03"] * 2, "amount": [1.234, None], "land": ["NA", "DE"]})
    assert short.table["prediction"].to_list() == list(nervo.load("train.nervo").predict(meant))


def test_what_is_new_to_the_model_is_counted(run, regressor, write):
    result = run("predict", regressor, write("size,city\n1,Lima\n,Oslo\n3,Lima\n"))
    assert result.table.height == 3
    assert result.err.splitlines() == [
        "Note: Column 'size' has a gap, where training had none, in 1 of 3 rows.",
        "Note: Column 'city' has a category that training never saw in 2 of 3 rows.",
    ]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_neither_input_nor_model_is_overwritten(run, regressor, shop, write, link):
    file, model = write(shop), Path(shutil.copy(regressor, "model"))
    link(file, "a.csv")
    link(model, "b.csv")
    for output, purpose in [("./new.csv", "input"), ("a.csv", "input"), ("b.csv", "model")]:
        assert f"is the {purpose} file" in run("predict", model, file, "-o", output).error
    assert file.read_text() == shop.write_csv() and model.read_bytes() == regressor.read_bytes()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("size,town\n1,Oslo\n", (), "lacks columns that the model uses: 'city'"),
        ("size,city\n1,Oslo\n\n-inf,Oslo\n", (), "infinite value on line 4"),
        ("size,city\n1,Oslo\n", ("--interval", 0.9), "is for a regression"),
        ("size,city\n1,Oslo\n", ("--interval", 90), "--interval"),
        ("size,city\n1,Oslo\n", ("-o", "out.xlsx"), "name a .csv"),
        ("size,city,prediction\n1,Oslo,a\n", ("--keep", "prediction"), "Cannot keep"),
    ],
)
def test_a_mistake_gets_one_message(run, classifier, write, text, flags, message):
    assert message in run("predict", classifier, write(text), *flags).error


def test_only_a_fitted_table_model_is_taken(run, shop_file):
    nervo.Network([nervo.Dense(1)]).build(2).save("network.nervo")
    nervo.TableRegressor().save("unfitted.nervo")
    assert "of type Network" in run("predict", "network.nervo", shop_file).error
    assert "before it was fitted" in run("predict", "unfitted.nervo", shop_file).error
    assert "absent.nervo: No such file" in run("predict", "absent.nervo", shop_file).error
    assert "not a nervo model" in run("predict", shop_file, shop_file).error
