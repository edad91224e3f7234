"""Each library's default model for a table, with the work that its users must do by hand.

Each function returns the model, and the training and test rows as that model takes them.
"""

from functools import partial

import pandas as pd


def nervo_table(effort, table, train, test, threads, seed):
    import nervo

    kind = nervo.TableRegressor if table["task"] == "regression" else nervo.TableClassifier
    return kind(effort, random_state=seed, n_jobs=threads), train, test


def _marked(table, train, test):
    """With a level for gaps, and the same levels in both parts."""
    both = pd.concat([train, test]).fillna(dict.fromkeys(table["categorical"], "missing"))
    both = both.astype({name: pd.CategoricalDtype(both[name].unique()) for name in table["categorical"]})
    return both[: len(train)], both[len(train) :]


def scikit_learn(table, train, test, threads, seed):
    from sklearn import compose, impute, neural_network, pipeline, preprocessing

    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = pipeline.make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    encode = compose.make_column_transformer((one_hot, table["categorical"]), remainder=numbers)
    model = neural_network.MLPClassifier(random_state=seed)
    if table["task"] == "regression":
        model = neural_network.MLPRegressor(random_state=seed)
        model = compose.TransformedTargetRegressor(model, transformer=preprocessing.StandardScaler())
    return pipeline.make_pipeline(encode, model), *_marked(table, train, test)


def cat_boost(table, train, test, threads, seed):
    import catboost

    kind = catboost.CatBoostRegressor if table["task"] == "regression" else catboost.CatBoostClassifier
    quietly = {"verbose": 0, "allow_writing_files": False}
    model = kind(random_seed=seed, thread_count=threads, cat_features=table["categorical"], **quietly)
    return model, *_marked(table, train, test)


def real_mlp(table, train, test, threads, seed):
    import pytabkit

    options = {"random_state": seed, "n_threads": threads, "device": "cpu", "verbosity": 0}
    if table["task"] == "regression":
        model = pytabkit.RealMLP_TD_Regressor(**options)
    else:  # its authors' settings for a model that is judged by its probabilities
        metric = "1-auc_ovr" if table["task"] == "binary" else "cross_entropy"
        model = pytabkit.RealMLP_TD_Classifier(use_ls=False, val_metric_name=metric, **options)
    medians = train.median(numeric_only=True)
    return model, *(part.fillna(medians) for part in _marked(table, train, test))


MODELS = {
    "scikit-learn": scikit_learn,
    "RealMLP": real_mlp,
    "CatBoost": cat_boost,
    **{f"nervo {effort}": partial(nervo_table, effort) for effort in ("fast", "balanced", "best")},
}
