import json
import pickle
import random
import re
from contextlib import suppress
from pathlib import Path

import catboost as cb
import joblib
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.linear_model import LogisticRegression

from tidegate import Model
from tidegate.errors import ModelError

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.json"


def test_version_1_of_the_format_keeps_opening():
    rows = [[20, "air"], [200, "air"], [200, "超市"], [None, "bar"], [200, "new"]]
    # What the HistGradientBoostingClassifier that was saved gave.
    expected = [0.36770518965, 0.556612106141, 0.36770518965, 0.556612106141, 0.36770518965]
    model = Model.load(VERSION_1)
    assert model.input_names == ("amount", "shop")
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-10)


def test_saving_again_loses_nothing(tmp_path):
    Model.load(VERSION_1).save(tmp_path / "again")
    saved = json.loads((tmp_path / "again").read_bytes())
    assert saved == json.loads(VERSION_1.read_bytes())
    assert saved["trees"][0]["cover"][0] == 400
    assert [path.name for path in tmp_path.iterdir()] == ["again"]


def test_a_failed_save_leaves_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    for target in tmp_path / "folder", tmp_path / "absent" / "model.json":
        with pytest.raises(ModelError, match="Cannot write the model"):
            Model.load(VERSION_1).save(target)
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


@pytest.mark.parametrize(
    "write",
    [
        *[lambda model, path, n=n: path.write_bytes(pickle.dumps(model, n)) for n in (0, 2, 5)],
        *[lambda model, path, n=n: joblib.dump(model, path, compress=n) for n in (0, 3)],
    ],
)
def test_a_pickle_is_refused_whatever_its_name(tmp_path, write):
    write(LogisticRegression(), tmp_path / "model.json")
    with pytest.raises(ModelError, match=r"pickle.*\.save\("):
        Model.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not a model"),
        (b'{"a": 1}', "not a model"),
        (b'[{"nodeid": 0}]', "not a model"),
        (b'{"a":' * 100_000, "cannot be read"),
        (b"{i\x01a" * 100_000, "nested too deeply"),
        (b"{i\x01a[$d#L\x7f\xff\xff\xff\xff\xff\xff\xff", "ends too early"),
        (b"tree\nversion=v4\n", "cut short"),
    ],
    ids=range(8),
)
def test_other_files_are_refused_with_their_name(tmp_path, content, message):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ModelError, match=f"other: .*{message}"):
        Model.load(tmp_path / "other")


def test_sources_that_hold_no_model(tmp_path):
    for source, message in [
        (tmp_path / "absent", "No such file"),
        (tmp_path, "not a file"),
        (42, "neither a path nor"),
        (LogisticRegression(), "not fitted"),
        (xgb.XGBClassifier(), "fit"),
        (lgb.LGBMClassifier(), "fit"),
        (cb.CatBoostClassifier(), "fit"),
    ]:
        with pytest.raises(ModelError, match=message):
            Model.load(source)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("version", 2, "Upgrade Tidegate"),
        ("base", [], "no outputs"),
        ("input_count", 10**9, "limit is 100,000"),
        ("divisor", 0, "scale is zero"),
        ("trees", [], "no trees"),
        ("categories", {"2": {}}, "no input"),
        ("left", [0, -1, -1], "outside its tree"),
        ("right", [3, -1, -1], "outside its tree"),
        ("right", [1, -1, -1], "two parents"),
        ("input", [2, 0, 0], "an input that it lacks"),
        ("input", [-1, 0, 0], "an input that it lacks"),
        ("threshold", [0.5], "differ in length"),
        ("values", [0] * 6, "fits no output"),
        ("output", 1, "fits no output"),
    ],
)
def test_each_kind_of_damage_is_named(tmp_path, key, value, message):
    tree = {"output": 0, "left": [1, -1, -1], "right": [2, -1, -1]}
    tree |= {name: [0, 0, 0] for name in ("input", "threshold", "missing_left", "values")}
    document = json.loads(VERSION_1.read_bytes()) | {"trees": [tree]}
    (tree if key in tree else document)[key] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match=message):
        Model.load(tmp_path / "model.json")


@pytest.fixture(scope="module")
def samples(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    small = {"n_estimators": 2, "max_depth": 2}
    fitted = xgb.XGBRegressor(**small, enable_categorical=True, n_jobs=1).fit(data.frame, data.mixed)
    fitted.save_model(folder / "xgboost.json")
    fitted.save_model(folder / "xgboost.ubj")
    fitted = lgb.LGBMRegressor(**small, verbose=-1, n_jobs=1, min_data_per_group=2).fit(
        data.frame, data.mixed
    )
    text = re.sub(r"\[(?!categorical_feature)\w+: .*\]\n", "", fitted.booster_.model_to_string())
    (folder / "lightgbm.txt").write_text(text)
    fitted = cb.CatBoostRegressor(**small, verbose=0, allow_writing_files=False).fit(data.dense, data.value)
    fitted.save_model(folder / "catboost.json", format="json")
    document = json.loads((folder / "catboost.json").read_bytes())
    document["model_info"] = {"params": {"loss_function": {"type": "RMSE"}}}
    (folder / "catboost.json").write_text(json.dumps(document))
    Model.load(VERSION_1).save(folder / "own.json")
    return folder


SAMPLES = ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.json", "own.json"]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_short_is_refused(samples, tmp_path, name):
    content = (samples / name).read_bytes().rstrip()
    for size in range(1, len(content), 13):
        (tmp_path / name).write_bytes(content[:size])
        with pytest.raises(ModelError):
            Model.load(tmp_path / name)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_refused_or_scores_safely(samples, tmp_path, name):
    content, chance = (samples / name).read_bytes(), random.Random(0)
    places = [
        found.span() for found in re.finditer(rb"(?s)." if "ubj" in name else rb"-?\d[\d.Ee+-]*", content)
    ]
    wrong = b"-1 -2 0 1 2 3 7 255 99999 4294967297 1e400 NaN null [] {} 0.5 \xff \x00 \x01 \x7f".split(b" ")
    loaded = 0
    for _ in range(400):
        start, stop = chance.choice(places)
        (tmp_path / name).write_bytes(content[:start] + chance.choice([*wrong, b""]) + content[stop:])
        with suppress(ModelError):
            model = Model.load(tmp_path / name)
            rows = np.random.default_rng(0).integers(-2, 9, (70, min(model.input_count, 300)))
            np.testing.assert_array_equal(model.predict(rows)[0], model.predict_one(rows[0]))
            loaded += 1
    assert 0 < loaded < 400
