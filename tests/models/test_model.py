import copy
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import MappingProxyType

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from tidegate import Model
from tidegate.errors import ModelError

NAMES = list("abcde")
SMALL = {"n_estimators": 20, "verbose": -1, "n_jobs": 1, "min_data_per_group": 2}


@pytest.fixture(scope="module")
def fitted(data):
    return lgb.LGBMRegressor(**SMALL).fit(data.gappy, data.value).booster_


@pytest.fixture(scope="module")
def model(fitted):
    return Model.load(fitted, input_names=NAMES)


@pytest.fixture(scope="module")
def categorical(data):
    booster = lgb.LGBMRegressor(**SMALL).fit(data.frame, data.mixed).booster_
    return Model.load(booster), booster.predict(data.frame)


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        lambda rows: rows[::-2, ::-1],
        lambda rows: np.broadcast_to(rows[0, 0], rows.shape),
        *[lambda rows, kind=kind: rows.astype(kind) for kind in ("f4", "f2", ">f8", ">f4", "g", object)],
        *[lambda rows, kind=kind: np.nan_to_num(abs(rows)).astype(kind) for kind in ("i8", "u1", bool)],
        lambda rows: rows.tolist(),
        lambda rows: tuple(map(tuple, rows)),
    ],
)
def test_arrays_of_any_type_and_layout(data, fitted, model, form):
    rows = form(data.gappy)
    expected = fitted.predict(np.array(rows, np.float64))
    np.testing.assert_array_equal(model.predict(rows), expected)
    np.testing.assert_array_equal([model.predict_one(row) for row in rows[:50]], expected[:50])


def test_masked_values_are_missing(data, fitted, model):
    rows = np.ma.masked_array(data.dense, np.isnan(data.gappy))
    np.testing.assert_array_equal(model.predict(rows), fitted.predict(data.gappy))
    np.testing.assert_array_equal(
        [model.predict_one(row) for row in rows[:50]], fitted.predict(data.gappy[:50])
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_dict("records"),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
    ],
)
def test_frames_are_bound_by_name(data, fitted, model, categorical, form):
    numbers = pd.DataFrame(data.gappy, columns=NAMES).assign(note="unused").iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(form(numbers)), fitted.predict(data.gappy))
    with_names, expected = categorical
    for frame in data.frame, data.frame.astype({"shop": "string", "branch": float}):
        np.testing.assert_array_equal(with_names.predict(form(frame.iloc[:, ::-1])), expected)
    assert with_names.predict(form(data.frame[:0])).shape == (0,)
    np.testing.assert_array_equal(with_names.predict(form(data.frame[5:6])), expected[5:6])


def test_a_frame_goes_by_position_if_the_model_has_no_names(data, fitted):
    frame = pl.DataFrame(data.gappy)
    np.testing.assert_array_equal(Model.load(fitted).predict(frame), fitted.predict(data.gappy))


def test_each_way_to_give_one_row(fitted, model):
    values = [1, None, True, np.float32(0.5), Decimal("-0.25")]
    plain = np.array([[1, np.nan, 1, 0.5, -0.25]])
    named = dict(zip(NAMES[::-1], [-0.25, 0.5, True, None, 1], strict=True)) | {"other": "x"}
    forms = values, tuple(values), named, MappingProxyType(named), pd.Series(named), pl.DataFrame([named])
    for row in (*forms, plain, plain[0], plain.tolist(), pd.Series(plain[0]), pl.Series(plain[0])):
        assert model.predict_one(row) == fitted.predict(plain)[0]
    assert (
        model.predict_one([2**70, -(2**70), 0, 0, 0]) == fitted.predict([[2.0**70, -(2.0**70), 0, 0, 0]])[0]
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1.0] * 4, "takes 5 inputs, not 4"),
        (np.zeros(6), "takes 5 inputs, not 6"),
        (np.zeros((2, 5)), "one row, not 2"),
        (np.zeros((0, 5)), "one row, not 0"),
        (np.zeros((1, 1, 5)), "shape"),
        (np.array(1.0), "shape"),
        (None, "shape"),
        ("abcde", "shape"),
        ([1, 2, "3", 4, 5], "input 'c' takes a number, not '3'"),
        ([1, 2, 10**400, 4, 5], "input 'c' takes a number"),
        ([1, 2, [3], 4, 5], "takes a number"),
        (np.ones(5, complex), "takes a number"),
        (np.zeros(5, "M8[ns]"), "not times"),
        (dict.fromkeys("abcdE", 1.0), "'e' is absent. Did you mean 'E'"),
    ],
)
def test_a_row_that_does_not_fit(model, row, message):
    with pytest.raises(ModelError, match=message):
        model.predict_one(row)


def test_rows_that_do_not_fit(data, fitted, model):
    frame = pd.DataFrame(data.dense, columns=NAMES)
    for rows, message in [
        (data.dense[0], "shape"),
        ([[1] * 5, [1] * 4], "Every row needs 5 inputs"),
        (data.dense[:, :4], "takes 5 inputs, not 4"),
        (frame.drop(columns="b"), "'b' is absent"),
        (frame.assign(b="x"), "'b' takes a number"),
        (pl.from_pandas(frame.assign(b=pd.Timestamp(0))), "'b' takes a number"),
        (pl.from_pandas(frame).with_columns(b=[1, 2]), "'b' takes a number"),
        (frame[[*NAMES, "a"]], "same name"),
        (scipy.sparse.csr_matrix(data.dense), "sparse"),
    ]:
        with pytest.raises(ModelError, match=message):
            model.predict(rows)
    with pytest.raises(ModelError, match="threads"):
        model.predict(frame, threads=0)
    with pytest.raises(ModelError, match="no names"):
        Model.load(fitted).predict_one({"a": 1})
    with pytest.raises(ModelError, match="5 inputs, but 2 names"):
        Model.load(fitted, input_names=["a", "b"])


def test_threads_change_no_bit(data, fitted, model):
    rows = np.tile(data.gappy, (15, 1))
    expected = np.tile(fitted.predict(data.gappy), 15)

    def work(threads):
        np.testing.assert_array_equal(model.predict(rows[threads:], threads), expected[threads:])
        np.testing.assert_array_equal([model.predict_one(row) for row in rows[threads:]], expected[threads:])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 2, 3, 7, 1, 64]))


def test_a_copy_outlives_its_original(data, fitted):
    original = Model.load(fitted)
    original.predict_one(data.gappy[0])
    twin = copy.deepcopy(original)
    del original
    gc.collect()
    np.testing.assert_array_equal(twin.predict(data.gappy), fitted.predict(data.gappy))


def test_the_native_path_keeps_no_references(model):
    value = float("0.125")
    row, count = [value] * 5, None
    for _ in range(3):
        count = count or sys.getrefcount(value)
        model.predict_one(row), model.predict_one(dict.fromkeys(NAMES, value))
    assert sys.getrefcount(value) == count
    assert sys.getrefcount(model.predict_one(row)) <= 2


def test_a_file_loads_without_any_training_library(data, fitted, tmp_path):
    fitted.save_model(tmp_path / "model.txt")
    script = (
        "import sys; from tidegate import Model; print(Model.load(sys.argv[1]).predict_one([0.0] * 5));"
        "print(*{'xgboost', 'lightgbm', 'catboost', 'sklearn', 'pandas', 'polars'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.txt"], text=True)
    assert printed.split() == [str(fitted.predict(np.zeros((1, 5)))[0])]
