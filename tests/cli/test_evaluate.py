import polars as pl
import pytest
from sklearn import metrics

import nervo


def test_scores_match_scikit_learns(run, regressor, shop, shop_file):
    report = run("evaluate", regressor, shop_file, "--json").json
    rmse = metrics.root_mean_squared_error(shop["price"], nervo.load(regressor).predict(shop))
    assert report["scores"]["rmse"] == pytest.approx(rmse)
    assert report["baseline"]["rmse"] == pytest.approx(shop["price"].std(ddof=0))
    assert run("evaluate", regressor, shop_file).out.startswith(
        f"The model beats the baseline: RMSE {rmse:#.4g}"
    )


def test_labels_match_in_any_case_and_a_score_that_cannot_be_had_is_null(run, classifier, write):
    report = run("evaluate", classifier, write("size,city,big\n9,Oslo,YES.\n8,Rome,\n"), "--json").json
    assert (report["scores"]["accuracy"], report["scores"]["auc"]) == (1, None)
    assert (report["rows"], report["rows_without_target"]) == (1, 1)


@pytest.mark.parametrize("labels", [(0, 1), ("0", "1"), (0.0, 1.0), (False, True)])
def test_a_model_fitted_in_python_with_labels_of_any_type(run, shop, write, labels):
    y = [labels[size > 5] for size in shop["size"]]
    nervo.TableClassifier("fast", random_state=0, n_jobs=1).fit(shop["size", "city"], y).save("model.nervo")
    file = write("city,size,answer\nOslo,1,0.0\nRome,9,1\nBern,9,0\nBern,8,1.0\n")
    assert "--target" in run("evaluate", "model.nervo", file).error
    assert run("evaluate", "model.nervo", file, "-t", "last", "--json").json["scores"]["accuracy"] == 0.75
    assert run("predict", "model.nervo", file).table["prediction"].cast(pl.Int64).to_list() == [0, 1, 1, 1]


def test_a_model_fitted_on_an_array_takes_columns_by_position(run, shop, write):
    model = nervo.TableRegressor("fast", random_state=0, n_jobs=1)
    model.fit(shop["size", "id"].to_numpy(), shop["price"]).save("model.nervo")
    file = write(shop["price", "size", "id"])
    score = run("evaluate", "model.nervo", file, "-t", "price", "--json").json["scores"]["r2"]
    assert score == pytest.approx(model.score(shop["size", "id"].to_numpy(), shop["price"]))
    assert "array of 2 columns" in run("predict", "model.nervo", file).error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,city\n1,Oslo\n", "no column 'big' to score against"),
        (
            "size,city,big\n1,Oslo,No\n5,Oslo,Maybe\n",
            "'Maybe' on line 3, but the model's classes are 'No', 'Yes'",
        ),
    ],
)
def test_a_mistake_gets_one_message(run, classifier, write, text, message):
    assert message in run("evaluate", classifier, write(text)).error
