import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

from tidegate import Model
from tidegate.errors import ModelError

SMALL = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1}
FLOAT32 = {"rtol": 1e-5}
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*booster=.*deprecated")


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_a_file_is_known_by_its_content(data, agree, tmp_path, suffix):
    fitted = xgb.XGBClassifier(**SMALL).fit(data.gappy, data.binary)
    fitted.save_model(tmp_path / f"model.{suffix}")
    path = (tmp_path / f"model.{suffix}").rename(tmp_path / "model.bin")
    model = agree(path, data.gappy, fitted.predict_proba(data.gappy)[:, 1], **FLOAT32)
    assert (model.input_names, model.input_count, model.output_count) == (None, 5, 1)


@pytest.mark.parametrize("shape", [{}, {"max_depth": 0, "max_leaves": 400, "min_child_weight": 0}])
def test_thresholds_and_their_neighbours_give_the_same_bits(data, agree, around, shape):
    fitted = xgb.XGBRegressor(**SMALL | shape | {"n_estimators": 3}).fit(data.gappy, data.value)
    trees = json.loads(fitted.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    nodes = zip(
        *(trees[0][key] for key in ("left_children", "split_indices", "split_conditions")), strict=True
    )
    rows = around(data.dense, [(position, at) for left, position, at in nodes if left > 0])
    agree(fitted, rows, fitted.predict(rows), rtol=0, atol=0)


def test_tiny_probabilities_after_many_trees(data, agree):
    fitted = xgb.XGBClassifier(n_estimators=300, min_child_weight=0, reg_lambda=0.01, n_jobs=1)
    expected = fitted.fit(data.dense, data.binary).predict_proba(data.dense)[:, 1]
    assert expected.min() < 1e-7
    agree(fitted, data.dense, expected, rtol=2e-6, atol=0)


@pytest.mark.parametrize(
    ("objective", "target"),
    [
        *[(f"reg:{name}", "value") for name in ("squarederror", "absoluteerror", "pseudohubererror")],
        *[(name, "positive") for name in ("count:poisson", "reg:tweedie", "reg:gamma", "survival:cox")],
        *[(name, "binary") for name in ("reg:logistic", "binary:logitraw", "binary:hinge")],
        *[(name, "binary") for name in ("rank:ndcg", "rank:pairwise", "rank:map")],
        ("reg:squaredlogerror", "positive"),
        ("survival:aft", "positive"),
    ],
)
def test_each_objective_has_its_link(data, agree, objective, target):
    labels = getattr(data, target)
    matrix = xgb.DMatrix(data.gappy, labels, label_lower_bound=labels, label_upper_bound=labels)
    booster = xgb.train({"objective": objective, "max_depth": 3, "nthread": 1}, matrix, 5)
    agree(booster, data.gappy, booster.predict(matrix), **FLOAT32)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"objective": "multi:softmax"},
        {"multi_strategy": "multi_output_tree"},
        {"booster": "dart", "rate_drop": 0.4},
        {"tree_method": "exact", "gamma": 3},
    ],
    ids=str,
)
def test_multiclass_has_a_base_score_and_trees_for_each_class(data, agree, options):
    fitted = xgb.XGBClassifier(**SMALL, **options).fit(data.gappy, data.classes)
    assert agree(fitted, data.gappy, fitted.predict_proba(data.gappy), **FLOAT32).output_count == 3


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(data, agree, strategy):
    fitted = xgb.XGBRegressor(**SMALL, multi_strategy=strategy).fit(
        data.gappy, np.c_[data.value, data.positive]
    )
    agree(fitted, data.gappy, fitted.predict(data.gappy), **FLOAT32)


@pytest.mark.parametrize("within_model", [False, True], ids=["as 3.3 saves it", "as 3.4 saves it"])
def test_dart_saved_under_the_name_gbtree(data, agree, tmp_path, within_model):
    fitted = xgb.XGBClassifier(**SMALL, booster="dart", rate_drop=0.5).fit(data.gappy, data.binary)
    document = json.loads(fitted.get_booster().save_raw("json"))
    saved = document["learner"]["gradient_booster"]
    booster = document["learner"]["gradient_booster"] = saved.get("gbtree", saved)
    weights = saved.pop("weight_drop", None) or booster["model"].pop("weight_drop")
    (booster["model"] if within_model else booster)["weight_drop"] = weights
    assert booster["name"] == "gbtree" and min(weights) < 1
    (tmp_path / "dart.json").write_text(json.dumps(document))
    agree(tmp_path / "dart.json", data.gappy, fitted.predict_proba(data.gappy)[:, 1], **FLOAT32)


def test_early_stopping_uses_the_best_round_and_says_so(data, agree, tmp_path):
    fitted = xgb.XGBClassifier(n_estimators=200, learning_rate=1, early_stopping_rounds=4, n_jobs=1)
    held_out = [(data.dense[400:], data.classes[400:])]
    fitted.fit(data.dense[:400], data.classes[:400], eval_set=held_out, verbose=False)
    fitted.save_model(tmp_path / "model.json")
    model = agree(tmp_path / "model.json", data.dense, fitted.predict_proba(data.dense), **FLOAT32)
    assert f"first {fitted.best_iteration + 1} of {fitted.best_iteration + 5} rounds" in model.notes[0]


@pytest.mark.parametrize("one_hot_up_to", [1, 100])
def test_categories_that_are_missing_negative_or_unseen(data, agree, one_hot_up_to):
    kinds = {"enable_categorical": True, "feature_types": ["q", "c"], "max_cat_to_onehot": one_hot_up_to}
    codes = np.c_[data.dense[:, 0], data.frame["shop"].cat.codes.replace(-1, np.nan)]
    fitted = xgb.XGBRegressor(**SMALL, **kinds).fit(codes, data.mixed)
    odd = [np.nan, -1, -0.5, -0.0, -1e-60, 0, 0.9, 1 - 1e-12, 3, 3.5, 6, 31, 32, 64, 2**24, 1e30]
    rows = np.array([[amount, code] for amount in (-1, 0, 1) for code in odd])
    agree(fitted, rows, fitted.predict(rows), **FLOAT32)


def test_pandas_categories_use_the_mapping_saved_at_training(data, agree, tmp_path):
    fitted = xgb.XGBRegressor(**SMALL, enable_categorical=True).fit(data.frame, data.mixed)
    fitted.save_model(tmp_path / "model.json")
    some = data.frame["shop"].isin(["fuel", "diy"]).to_numpy()
    batch = data.frame[some].astype({"shop": str, "branch": int}).astype({"shop": "category"})
    agree(fitted, data.frame, fitted.predict(data.frame), **FLOAT32)
    model = agree(tmp_path / "model.json", batch.iloc[:, ::-1], fitted.predict(data.frame)[some], **FLOAT32)
    assert model.categories[3] == {"5": 0, "10": 1, "20": 2, "40": 3}
    unseen = fitted.get_booster().inplace_predict(np.array([[0.1, 99, 0.1, 0]]))
    assert model.predict_one([0.1, "new", 0.1, 0]) == unseen[0]


def test_chinese_category_names_are_refused_where_xgboost_garbled_them(data, agree):
    frame = pd.DataFrame({"city": pd.Categorical(np.where(data.binary, "上海市", "北京市"))})
    fitted = xgb.XGBRegressor(**SMALL, enable_categorical=True).fit(frame, data.value)
    saved = json.loads(fitted.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["cats"]
    if len(saved["enc"][0]["values"]) == len("上海市北京市".encode()):
        agree(fitted, frame, fitted.predict(frame), **FLOAT32)
    else:
        with pytest.raises(ModelError, match="non-ASCII category names"):
            Model.load(fitted)


def test_another_value_for_missing(data, agree):
    rows = np.nan_to_num(data.gappy, nan=-999.1)
    fitted = xgb.XGBRegressor(**SMALL, missing=-999.1).fit(rows, data.value + 3 * (rows[:, 0] < -99))
    agree(fitted, np.r_[rows, data.gappy], fitted.predict(np.r_[rows, data.gappy]), **FLOAT32)


def test_the_linear_booster(data, agree):
    fitted = xgb.XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1).fit(data.gappy, data.classes)
    agree(fitted, data.gappy, fitted.predict_proba(data.gappy), **FLOAT32)


def test_trees_that_are_a_single_leaf(data, agree):
    fitted = xgb.XGBRegressor(**SMALL, gamma=1e9, base_score=4).fit(data.dense, data.value)
    agree(fitted, data.gappy, fitted.predict(data.gappy), **FLOAT32)
