import sys

import catboost as cb
import numpy as np
import pytest

from tidegate import Model
from tidegate.errors import ModelError

SMALL = {"iterations": 10, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


@pytest.mark.parametrize("form", ["json", "cbm"])
def test_a_file_is_known_by_its_content(data, agree, tmp_path, form):
    fitted = cb.CatBoostClassifier(**SMALL).fit(data.gappy, data.binary)
    fitted.save_model(tmp_path / "model", format=form)
    assert agree(tmp_path / "model", data.gappy, fitted.predict_proba(data.gappy)[:, 1]).input_names is None


def test_a_cbm_file_without_the_library_names_the_remedy(data, tmp_path, monkeypatch):
    cb.CatBoostRegressor(**SMALL).fit(data.dense, data.value).save_model(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(ModelError, match="pip install catboost"):
        Model.load(tmp_path / "model")


def test_borders_and_their_neighbours(data, agree, around):
    fitted = cb.CatBoostRegressor(**SMALL).fit(data.dense, data.value)
    rows = around(data.dense, [(at, border) for at, own in fitted.get_borders().items() for border in own])
    agree(fitted, rows, fitted.predict(rows))


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
@pytest.mark.parametrize("training", ["dense", "gappy"])
def test_nan_lies_below_or_above_every_border(data, agree, nan_mode, training):
    rows = getattr(data, training)
    fitted = cb.CatBoostRegressor(**SMALL, nan_mode=nan_mode).fit(rows, data.value + 3 * np.isnan(rows[:, 0]))
    asked = np.r_[data.gappy, np.full((1, 5), np.inf), np.full((1, 5), -np.inf)]
    agree(fitted, asked, fitted.predict(asked))


@pytest.mark.parametrize(
    "loss", ["MAE", "Poisson", "Tweedie:variance_power=1.5", "MultiQuantile:alpha=0.2,0.8"]
)
def test_each_loss_has_its_link(data, agree, loss):
    fitted = cb.CatBoostRegressor(**SMALL, loss_function=loss).fit(data.gappy, data.positive)
    agree(fitted, data.gappy, fitted.predict(data.gappy))


@pytest.mark.parametrize(
    "options",
    [{}, {"loss_function": "MultiClassOneVsAll"}, {"grow_policy": "Lossguide"}, {"depth": 9}, {"depth": 0}],
    ids=str,
)
def test_multiclass_and_other_shapes_of_tree(data, agree, options):
    fitted = cb.CatBoostClassifier(**SMALL | options).fit(data.gappy, data.classes)
    agree(fitted, data.gappy, fitted.predict_proba(data.gappy))


def test_scale_and_bias(data, agree):
    fitted = cb.CatBoostRegressor(**SMALL).fit(data.dense, data.value)
    fitted.set_scale_and_bias(0.3, [7.0])
    agree(fitted, data.dense, fitted.predict(data.dense))


@pytest.fixture
def pool(data):
    frame = data.frame.astype({"shop": object, "branch": int}).fillna({"shop": "无"})
    return frame, cb.Pool(frame, data.mixed, cat_features=["shop", "branch"])


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_one_hot_categories_saved_with_their_names(agree, pool, tmp_path, policy):
    frame, training = pool
    fitted = cb.CatBoostRegressor(**SMALL, one_hot_max_size=10, grow_policy=policy).fit(training)
    fitted.save_model(tmp_path / "model.json", format="json", pool=training)
    frame.iloc[:20, 1], frame.iloc[10:30, 3] = "new", 0
    model = agree(tmp_path / "model.json", frame, fitted.predict(frame))
    np.testing.assert_array_equal(model.predict(frame.to_numpy()), model.predict(frame))
    with pytest.raises(ModelError, match="pool=training_pool"):
        Model.load(fitted)


def test_category_counters_are_refused_by_name(pool):
    with pytest.raises(ModelError, match="category counters"):
        Model.load(cb.CatBoostRegressor(**SMALL).fit(pool[1]))
