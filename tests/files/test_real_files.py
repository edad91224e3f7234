"""Real tables, and files as their authors saved them."""

import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from nervo.errors import DataError
from nervo.files import ReadOptions, find_column, read_file


def test_penguins():
    path = Path(__file__).parents[2] / "examples" / "penguins.csv"
    reading = read_file(path)
    assert reading.frame.equals(pl.read_csv(path, null_values="NA")) and not reading.notes


def test_clean_tables_read_as_polars_reads_them(shared_data):
    for entry in json.loads((shared_data / "tables" / "index.json").read_bytes()):
        path = shared_data / "tables" / f"{entry['name']}.csv.gz"
        reading, plain = read_file(path), pl.read_csv(path, infer_schema_length=None)
        assert reading.frame.shape == (entry["rows"], entry["columns"])
        assert reading.frame.cast(plain.schema).equals(plain) and not reading.notes


def test_wild_files_have_their_true_shape(shared_data):
    for entry in json.loads((shared_data / "wild" / "index.json").read_bytes()):
        path, options = shared_data / "wild" / entry["file"], ReadOptions()
        if path.name.startswith("Algerian"):
            with pytest.raises(DataError, match="line 171 has 13 cells"):
                read_file(path)
            options = ReadOptions(uneven_rows="keep")
        frame = read_file(path, options).frame
        assert frame.shape == (entry["rows"], entry["columns"])
        target = entry["target"]
        labels = frame[find_column(frame, target + 1 if isinstance(target, int) else target)].drop_nulls()
        assert entry["task"] != "binary" or labels.n_unique() == 2
        assert entry["task"] != "regression" or labels.dtype == pl.Float64


def test_a_file_saved_twice_with_different_separators(shared_data):
    frame = read_file(shared_data / "wild" / "AirQualityUCI_resaved.csv").frame
    assert frame.select("Date", "CO(GT)", "AH").row(0) == (date(2004, 3, 10), 2.6, 0.7578)
