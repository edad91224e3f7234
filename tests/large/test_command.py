"""The command line on files that it streams."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nervo
from nervo.cli import main
from nervo.files import pieces

pytestmark = pytest.mark.usefixtures("short_fits")
FAST = ("--effort", "fast", "--jobs", "1")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        found, (out, err) = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, err
        return json.loads(out) if "--json" in arguments else err

    return run


@pytest.fixture
def frame(problem):
    X, y = problem(9000)
    return pl.DataFrame(X, schema=list("abcd")).with_columns(y=y).sort("y")


def test_a_sorted_file_trains_as_well_as_one_read_whole(run, frame, problem, monkeypatch):
    pl.concat([frame, frame[:3000].with_columns(y=None)]).write_csv("data.csv")
    said = run("train", "data.csv", "-t", "y", *FAST, "--json", "--oof", "oof.csv")
    assert "Training drew on all 9,000 rows" in " ".join(said["notes"])
    assert (said["rows"], said["rows_without_target"]) == (9000, 3000)
    assert run("inspect", "data.csv", "--json")["rows"] == 12_000
    oof = pl.read_csv("oof.csv").drop_nulls()
    np.testing.assert_allclose(oof["actual"], frame["y"][oof["line"] - 2], rtol=1e-6)
    assert (oof["actual"] - oof["prediction"]).std() == pytest.approx(said["scores"]["rmse"], rel=0.01)

    monkeypatch.setattr(pieces, "LARGE_BYTES", 2**30)
    run("train", "data.csv", "-t", "y", *FAST, "-o", "whole.nervo")
    X, y = problem(4000, 1)
    streamed, whole = (np.std(nervo.load(x).predict(X) - y) for x in ("data.nervo", "whole.nervo"))
    assert streamed < 1.03 * whole < 0.36


def test_predictions_and_scores_are_those_of_the_file_read_whole(run, frame, monkeypatch):
    labels = pl.when(pl.col("y") < 1).then(pl.lit("No")).when(pl.col("y") < 2).then(pl.lit("Yes"))
    frame = frame.with_columns(y=labels.otherwise(pl.lit("yes.")), w=pl.col("y").clip(0))
    frame.write_parquet("data.parquet")
    run("train", "data.parquet", "-t", "y", "--ignore", "w", *FAST)
    assert nervo.load("data.nervo").classes_.tolist() == ["No", "Yes"]
    frame.with_columns(a=pl.when(pl.int_range(9000) % 100 > 0).then("a")).write_csv("new.csv")

    def results():
        notes = run("predict", "data.nervo", "new.csv", "-o", "out.parquet", "--top", 700, "--keep", "b")
        return (
            pl.read_parquet("out.parquet"),
            notes,
            run("evaluate", "data.nervo", "new.csv", "--weight", "w", "--json"),
        )

    streamed = results()
    monkeypatch.setattr(pieces, "LARGE_BYTES", 2**30)
    whole = results()
    assert_frame_equal(streamed[0], whole[0])
    assert streamed[1:] == whole[1:] and "in 90 of 9,000 rows" in whole[1]


@pytest.mark.parametrize(("column", "value"), [("a", "inf"), ("y", "inf"), ("d", "-1")])
def test_an_error_names_its_line_far_into_the_file(run, frame, column, value):
    cells = frame.with_columns(pl.col("d").abs()).cast(pl.String)
    cells[5, "y"], cells[8000, column] = None, value
    cells.write_csv("data.csv")
    assert "on line 8002" in run("train", "data.csv", "-t", "y", "--weight", "d", *FAST, status=1)


def test_a_folder_is_never_written_into(run, frame, tmp_path):
    (tmp_path / "data").mkdir()
    frame.write_parquet("data/a.parquet")
    assert "part of the input" in run("predict", "m.nervo", "data", "-o", "data/a.parquet", status=1)
