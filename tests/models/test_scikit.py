import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import ensemble, linear_model, tree
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from tidegate import Model
from tidegate.errors import ModelError

FEW = {"n_estimators": 9, "random_state": 0}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def own_scores(fitted, rows):
    if not hasattr(fitted, "predict_proba"):
        return fitted.predict(rows)
    scores = fitted.predict_proba(rows)
    return scores[:, 1] if scores.shape[1] == 2 else scores


@pytest.mark.parametrize(
    ("estimator", "training", "target"),
    [
        (tree.DecisionTreeClassifier(random_state=0), "gappy", "classes"),
        (tree.ExtraTreeRegressor(random_state=0), "gappy", "value"),
        (ensemble.RandomForestClassifier(**FEW, class_weight="balanced"), "gappy", "binary"),
        (ensemble.RandomForestClassifier(**FEW), "dense", "classes"),
        (ensemble.RandomForestRegressor(**FEW), "gappy", "value"),
        (ensemble.ExtraTreesClassifier(**FEW), "gappy", "classes"),
        (ensemble.ExtraTreesRegressor(**FEW), "dense", "dense"),
        (ensemble.HistGradientBoostingClassifier(max_iter=9), "gappy", "binary"),
        (ensemble.HistGradientBoostingClassifier(max_iter=9), "dense", "classes"),
        (ensemble.HistGradientBoostingRegressor(max_iter=9, loss="poisson"), "gappy", "positive"),
        (ensemble.HistGradientBoostingRegressor(max_iter=9, loss="quantile", quantile=0.9), "gappy", "value"),
    ],
)
def test_trees_with_missing_inputs(data, agree, estimator, training, target):
    fitted = estimator.fit(getattr(data, training), getattr(data, target))
    agree(fitted, data.gappy, own_scores(fitted, data.gappy))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ensemble.GradientBoostingClassifier(**FEW), "binary"),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), "binary"),
        (ensemble.GradientBoostingClassifier(**FEW), "classes"),
        (ensemble.GradientBoostingRegressor(**FEW, loss="huber"), "value"),
        (ensemble.GradientBoostingRegressor(**FEW, init="zero"), "value"),
        (linear_model.LinearRegression(), "value"),
        (linear_model.Ridge(fit_intercept=False), "dense"),
        (linear_model.Lasso(0.01), "value"),
        (linear_model.SGDRegressor(random_state=0), "value"),
        (linear_model.PoissonRegressor(), "positive"),
        (linear_model.TweedieRegressor(power=0), "value"),
        (linear_model.LogisticRegression(), "binary"),
        (linear_model.LogisticRegression(), "classes"),
        (linear_model.SGDClassifier("log_loss", random_state=0), "classes"),
        (make_pipeline(StandardScaler(), linear_model.LogisticRegression()), "binary"),
    ],
)
def test_models_that_refuse_missing_inputs_give_a_missing_score(data, agree, estimator, target):
    fitted = estimator.fit(data.dense, getattr(data, target))
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(data.gappy)
    expected = own_scores(fitted, data.dense)
    expected[np.isnan(data.gappy).any(axis=1)] = np.nan
    assert "missing score" in agree(fitted, data.gappy, expected).notes[0]


def test_forests_compare_a_float32_input_with_a_float64_threshold(data, agree, around):
    fitted = ensemble.RandomForestRegressor(2, max_depth=5, random_state=0).fit(data.dense, data.value)
    first = fitted.estimators_[0].tree_
    rows = around(
        data.dense, [split for split in zip(first.feature, first.threshold, strict=True) if split[0] >= 0]
    )
    agree(fitted, rows, fitted.predict(rows), rtol=0, atol=0)


def test_histogram_boosting_compares_in_float64(data, agree, around):
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=3).fit(data.dense, data.value)
    nodes = fitted._predictors[0][0].nodes
    rows = around(data.dense, nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist())
    agree(fitted, rows, fitted.predict(rows), rtol=0, atol=0)


def test_histogram_boosting_with_categories_as_numbers(data, agree):
    codes = np.c_[data.dense[:, 0], data.frame["shop"].cat.codes.replace(-1, np.nan) * 1000 - 1000]
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=[1]).fit(
        codes, data.mixed
    )
    odd = [np.nan, -1000, -1, -0.0, 0, 0.5, 1, 1000, 2000, 2000.5, 4000, 1e30]
    rows = np.array([[amount, code] for amount in (-1, 0, 1) for code in odd])
    assert not agree(fitted, rows, fitted.predict(rows)).categories


def test_histogram_boosting_with_text_categories(data, agree):
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=9).fit(data.frame, data.mixed)
    batch = data.frame[data.frame["shop"] != "bar"].astype({"shop": object, "branch": int})
    batch.iloc[:20, 1], batch.iloc[10:30, 3] = "new", 0
    agree(fitted, batch.iloc[:, ::-1], fitted.predict(batch))


@pytest.mark.parametrize("depth", [255, 600])
def test_a_tree_that_is_one_long_chain(agree, depth):
    rows = np.arange(depth + 1.0)[:, None]
    fitted = tree.DecisionTreeClassifier().fit(rows, np.arange(depth + 1) % 2)
    assert fitted.get_depth() == depth
    agree(fitted, rows, np.arange(depth + 1) % 2)


def test_named_classes_are_noted(data):
    frame = pd.DataFrame(data.dense, columns=list("abcde"))
    model = Model.load(tree.DecisionTreeClassifier().fit(frame, np.where(data.binary, "fraud", "genuine")))
    assert (model.input_names, model.notes) == (tuple("abcde"), ("The score is for class 'genuine'.",))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (ensemble.IsolationForest(n_estimators=2), "IsolationForest"),
        (ensemble.RandomTreesEmbedding(n_estimators=2), "RandomTreesEmbedding"),
        (linear_model.RidgeClassifier(), "not logistic"),
        (ensemble.GradientBoostingClassifier(**FEW, init=linear_model.LogisticRegression()), "without init"),
        (make_pipeline(StandardScaler(), tree.DecisionTreeClassifier()), "Pipeline with StandardScaler"),
    ],
)
def test_other_models_are_refused_by_name(data, estimator, message):
    with pytest.raises(ModelError, match=message):
        Model.load(estimator.fit(data.dense, data.binary))


def test_histogram_boosting_with_null_as_a_category():
    shops = ["x", "y", None] * 100
    fitted = ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=["shop"])
    fitted.fit(pl.DataFrame({"shop": shops}), [{"x": 1, "y": 2, None: 9}[shop] for shop in shops])
    batch = pl.DataFrame({"shop": ["x", "y", None, "None", "new"]})
    np.testing.assert_allclose(Model.load(fitted).predict(batch), fitted.predict(batch), rtol=1e-6)
