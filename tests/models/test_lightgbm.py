import lightgbm as lgb
import numpy as np
import pytest

from tidegate import Model
from tidegate.errors import ModelError

SMALL = {"n_estimators": 10, "num_leaves": 12, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
CATEGORIES = {"min_data_per_group": 2, "cat_smooth": 1}


def train(rows, target, categorical="auto", **options):
    settings = SMALL | options
    rounds = settings.pop("n_estimators")
    return lgb.train(settings, lgb.Dataset(rows, target, categorical_feature=categorical), rounds)


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_text_file(data, agree, tmp_path, start, newline):
    booster = train(data.gappy, data.binary, objective="binary")
    (tmp_path / "model").write_text(start + booster.model_to_string(), encoding="utf-8", newline=newline)
    assert agree(tmp_path / "model", data.gappy, booster.predict(data.gappy)).input_names is None


@pytest.mark.parametrize("leaves", [12, 256, 300])
def test_thresholds_and_their_neighbours_give_the_same_bits(data, agree, around, leaves):
    booster = train(data.gappy, data.value, num_leaves=leaves, min_child_samples=1, n_estimators=3)
    splits = booster.trees_to_dataframe().dropna(subset="threshold").query("abs(threshold) < 1e30")[:100]
    rows = around(
        data.dense, zip(splits["split_feature"].str[7:].astype(int), splits["threshold"], strict=True)
    )
    agree(booster, rows, booster.predict(rows), rtol=0, atol=0)


@pytest.mark.parametrize("options", [{}, {"zero_as_missing": True}, {"use_missing": False}], ids=str)
@pytest.mark.parametrize("training", ["dense", "gappy"])
@pytest.mark.parametrize("leaves", [12, 300])
def test_zeros_and_nan_whatever_training_saw(data, agree, options, training, leaves):
    booster = train(getattr(data, training), data.value, num_leaves=leaves, min_child_samples=1, **options)
    edge = float(np.float32(1e-35))
    tiny = [0.0, 1e-40, edge, np.nextafter(edge, 1), np.inf]
    rows = np.tile(data.dense[:22], (5, 1))
    rows[np.arange(110), np.arange(110) // 22] = [np.nan, *tiny, *np.negative(tiny)] * 10
    agree(booster, rows, booster.predict(rows))


@pytest.mark.parametrize(
    ("options", "target"),
    [
        *[({"objective": name}, "value") for name in ("l1", "huber", "fair", "quantile", "mape")],
        *[({"objective": name}, "positive") for name in ("poisson", "gamma", "tweedie")],
        *[({"objective": name}, "binary") for name in ("cross_entropy", "cross_entropy_lambda")],
        ({"objective": "binary", "sigmoid": 0.7}, "binary"),
        ({"objective": "regression", "reg_sqrt": True}, "value"),
        ({"objective": "multiclass", "num_class": 3}, "classes"),
        ({"objective": "multiclassova", "num_class": 3, "sigmoid": 2}, "classes"),
        ({"objective": "binary", "boosting": "dart"}, "binary"),
        ({"objective": "multiclass", "num_class": 3, "boosting": "rf", "feature_fraction": 0.5}, "classes"),
        ({"objective": lambda scores, rows: (scores - rows.get_label(), np.ones_like(scores))}, "value"),
        ({"min_gain_to_split": 1e9}, "value"),
    ],
)
def test_each_objective_has_its_link(data, agree, options, target):
    booster = train(data.gappy, getattr(data, target), **options)
    agree(booster, data.gappy, booster.predict(data.gappy))


def test_ranking(data, agree):
    fitted = lgb.LGBMRanker(**SMALL).fit(data.gappy, data.classes, group=[70] * 10)
    agree(fitted, data.gappy, fitted.booster_.predict(data.gappy))


def test_early_stopping_uses_the_best_round_and_says_so(data, agree):
    booster = lgb.train(
        {"learning_rate": 1, "early_stopping_round": 3, "verbose": -1, "n_jobs": 1},
        lgb.Dataset(data.dense[:400], data.value[:400]),
        valid_sets=[lgb.Dataset(data.dense[400:], data.value[400:])],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    model = agree(booster, data.dense, booster.predict(data.dense))
    assert f"first {booster.best_iteration} rounds" in model.notes[0]


def test_categories_that_are_missing_negative_or_unseen(data, agree):
    codes = np.c_[data.dense[:, 0], data.frame["shop"].cat.codes.replace(-1, np.nan) * 20]
    booster = train(codes, data.mixed, categorical=[1], **CATEGORIES)
    odd = [np.nan, -1, -0.5, -0.0, 0, 0.9, 20, 60, 60.5, 60 - 1e-12, 61, 100, 128, 2**31, 1e30, np.inf]
    rows = np.array([[amount, code] for amount in (-1, 0, 1) for code in odd])
    agree(booster, rows, booster.predict(rows))


@pytest.mark.parametrize("ordered", [False, True])
def test_pandas_categories_use_the_mapping_saved_at_training(data, agree, ordered):
    frame = data.frame.assign(shop=data.frame["shop"].cat.rename_categories({"air": "航空"}))
    frame["branch"] = frame["branch"].cat.as_ordered() if ordered else frame["branch"]
    booster = train(frame, data.mixed, **CATEGORIES)
    batch = frame[frame["shop"] != "bar"].astype({"shop": object})
    batch.iloc[:20, 1] = "new"
    expected = booster.predict(batch.astype({"shop": "category"}))
    assert list(agree(booster, batch.iloc[:, ::-1], expected).categories) == [1, 3]


def test_categories_that_could_belong_to_either_input_are_refused(data):
    frame = data.frame[["branch"]].assign(code=data.classes)
    with pytest.raises(ModelError, match="which inputs its pandas categories belong to"):
        Model.load(train(frame, data.mixed, categorical=["branch", "code"]))


def test_linear_leaves_are_refused_by_name(data):
    with pytest.raises(ModelError, match="linear leaves"):
        Model.load(train(data.dense, data.value, linear_tree=True))
