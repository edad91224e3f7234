"""Files that an earlier nervo wrote still load, and predict what they did then."""

import json
import sys

import numpy as np
import pytest
from storage import make_fixtures
from storage.make_fixtures import FOLDER, KINDS, answers

import nervo


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_predicts_as_it_did(kind, tmp_path):
    expected = json.loads((FOLDER / f"{kind}.json").read_text())
    nervo.load(FOLDER / f"{kind}.nervo").save(tmp_path / "again.nervo")
    actual = answers(kind, nervo.load(tmp_path / "again.nervo"))
    assert actual.keys() == expected.keys()
    for method, values in actual.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, expected[method], 1e-4, 1e-6)
        else:
            assert values.tolist() == expected[method]


def test_the_script_keeps_existing_fixtures(tmp_path, monkeypatch, capsys):
    (tmp_path / "network.nervo").write_text("old")
    monkeypatch.setattr(make_fixtures, "FOLDER", tmp_path)
    monkeypatch.setattr(sys, "argv", ["make_fixtures.py"])
    with pytest.raises(SystemExit):
        make_fixtures.main()
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
