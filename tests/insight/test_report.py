import json
import os
import re
import shutil
import subprocess
from html import escape

import numpy as np
import polars as pl
import pytest
from insight.shops import CITY, MONEY, SCRIPT, grades
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

import nervo
from nervo.cli import main
from nervo.cli.reasons import reason_columns

# Runs in a page around the report, which it shows in a frame as narrow as a phone.
INSPECTOR = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe style="width:360px;height:900px;border:0" srcdoc="%s" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.querySelector('pre').textContent = escape(JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    scripts: page.scripts.length,
    links: page.querySelectorAll('[src], [href]').length,
    loaded: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow: root.scrollWidth - root.clientWidth,
    sections: [...page.querySelectorAll('section')].map(x => x.id),
    curves: [...page.querySelectorAll('path.line, .dots')].map(x => x.getBoundingClientRect().width),
  }))"></iframe>"""


def in_chromium(page, folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium")
    (folder / "frame.html").write_text(INSPECTOR % escape(page.read_text(encoding="utf-8")), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    dom = subprocess.run([*command, (folder / "frame.html").as_uri()], capture_output=True, check=True).stdout
    coded = re.search(rb"<pre>(.*?)</pre>", dom)[1].replace(b"%5C", b"\\\\").replace(b"%u", b"\\u")
    return json.loads(re.sub(rb"%(..)", rb"\\x\1", coded).decode("unicode_escape"))


@pytest.mark.parametrize("kind", ["table_classifier", "table_regressor"])
def test_the_page_in_a_browser(kind, request, new_shops, tmp_path):
    X, sales = new_shops
    model, y = request.getfixturevalue(kind), grades(sales) if kind == "table_classifier" else sales
    model.report(X, y, tmp_path / "page.html", title=f"销售 {SCRIPT}")
    seen = in_chromium(tmp_path / "page.html", tmp_path)
    assert seen["title"] == f"销售 {SCRIPT}"
    assert seen["sections"] == ["verdict", "scores", "influence", "misses", "health", "columns"]
    assert seen["scripts"] == seen["links"] == seen["loaded"] == seen["overflow"] == 0
    assert len(seen["curves"]) >= 3 and min(seen["curves"]) > 100
    figures = (
        ["Confusion matrix", "ROC curve", "Calibration"] if kind == "table_classifier" else ["Residuals"]
    )
    for text in (CITY, MONEY, "北京", "The model beats the baseline.", "No problem found.", *figures):
        assert text in seen["text"]
    assert seen["text"].count(SCRIPT) > 1


def scores_on(page):
    tiles = re.findall(
        r"<div><b>(.*?)</b>.*?<strong>(.*?)</strong>", page.read_text(encoding="utf-8"), re.DOTALL
    )
    return {name: float(value) for name, value in tiles}


def test_the_scores_are_scikit_learns(mlp_classifier, plane, tmp_path):
    X, y = plane[0] + 0.3, plane[1]
    mlp_classifier.report(X, y, tmp_path / "page.html")
    chances = mlp_classifier.predict_proba(X)[:, 1]
    expected = {
        "AUC": roc_auc_score(y, chances),
        "log loss": log_loss(y, chances),
        "accuracy": accuracy_score(y, mlp_classifier.predict(X)),
    }
    assert scores_on(tmp_path / "page.html") == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_page_on_almost_no_rows(table_classifier, table_regressor, new_shops, rows, tmp_path):
    X, sales = new_shops[0][:rows], new_shops[1][:rows]
    for model, y in ((table_classifier, grades(sales)), (table_regressor, sales)):
        model.report(X, y, tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert "no better than the baseline" in page and not re.search(r"\bnan\b", page)


def test_a_notebook_shows_a_summary(table_regressor, mlp_classifier):
    shown = table_regressor._repr_mimebundle_()["text/html"]
    assert "500 held-out rows" in shown and escape(MONEY) in shown
    assert "Parameters: 25" in mlp_classifier._repr_html_()
    for model in (
        nervo.TableClassifier(),
        nervo.MLPRegressor(),
        nervo.Network([nervo.Dense(1)]),
        nervo.Perceptron(),
    ):
        assert "Not fitted yet" in model._repr_html_()


@pytest.fixture
def run(table_regressor, new_shops, tmp_path, monkeypatch, capsys):
    """Run a command beside `model.nervo` and `shops.csv`, and return its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    table_regressor.save("model.nervo")
    new_shops[0].with_columns(sales=new_shops[1]).write_csv("shops.csv")
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_the_explain_command(run, table_regressor, new_shops):
    (account,) = json.loads(run("explain model.nervo shops.csv --row 3 --json")[1])["outputs"]
    total = account["baseline"] + sum(reason["amount"] for reason in account["reasons"])
    assert total == pytest.approx(table_regressor.predict(new_shops[0])[2])
    assert list(json.loads(run("explain model.nervo shops.csv --json")[1])["mean_sizes"])[:2] == [
        "size",
        CITY,
    ]
    assert "Row 3 (line 4)" in run("explain model.nervo shops.csv --row 3")[1]
    assert "over 300 rows" in run("explain model.nervo shops.csv")[1]
    assert run("explain model.nervo shops.csv --row 301") == (
        1,
        "Error: There is no row 301: the file has 300 rows.\n",
    )


def test_the_report_command_says_which_rows_it_scored(run, table_regressor, new_shops, tmp_path):
    assert run("report model.nervo shops.csv -t sales")[0] == 0
    rmse = np.sqrt(np.mean((table_regressor.predict(new_shops[0]) - new_shops[1]) ** 2))
    assert scores_on(tmp_path / "report.html")["RMSE"] == pytest.approx(rmse, rel=1e-3)
    assert "300 rows of <bdi>shops.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("output", ["shops.csv", "model.nervo", "notes.txt"])
def test_a_report_overwrites_no_other_file(run, tmp_path, output):
    (tmp_path / "notes.txt").write_text("mine")
    before = (tmp_path / output).read_bytes()
    assert run(f"report model.nervo shops.csv -t sales -o {output}")[0] == 1
    assert (tmp_path / output).read_bytes() == before


def test_a_training_report_has_the_held_out_scores(run, tmp_path):
    status, out = run("train shops.csv -t sales --effort fast --jobs 1 --report page.html --json")
    assert status == 0, out
    assert scores_on(tmp_path / "page.html")["RMSE"] == pytest.approx(
        json.loads(out)["scores"]["rmse"], rel=1e-3
    )


def test_reasons_name_the_strongest_columns(table_regressor):
    frame = pl.DataFrame(
        {"size": [9.9, 5.0], CITY: ["Rome", "北京"], MONEY: [250.0, 250.0], "noise": [0.0, 0.0]}
    )
    columns = reason_columns(table_regressor, frame, 9)
    assert [column.name for column in columns] == ["reason_1", "reason_2", "reason_3", "reason_4"]
    assert columns[0][0].startswith("size = 9.9 (+1") and columns[0][1].startswith(f"{CITY} = 北京 (+")
