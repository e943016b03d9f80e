"""The peers that score models, each on one thread and at its best settings. Times are seconds a row."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from benchmarks.timing import best_seconds, seconds_per_call

ROOT = Path(__file__).parents[1]
SINGLE_ROWS = 2000


class Timing(NamedTuple):
    scores: np.ndarray
    one: float | None
    many: float


def library_of(fitted: Any) -> str:
    return {"xgboost": "XGBoost", "lightgbm": "LightGBM", "sklearn": "scikit-learn"}[
        type(fitted).__module__.partition(".")[0]
    ]


def time_own_library(fitted: Any, rows: np.ndarray) -> Timing:
    if library_of(fitted) == "XGBoost":
        predict = partial(
            fitted.get_booster().inplace_predict, rows.astype(np.float32), validate_features=False
        )
    elif library_of(fitted) == "LightGBM":
        predict = partial(fitted.booster_.predict, rows, num_threads=1)
    else:
        predict = partial(fitted.predict_proba, rows.astype(np.float32))
    return Timing(predict().reshape(len(rows), -1)[:, -1], None, best_seconds(predict) / len(rows))


def onnx_session(fitted: Any, input_count: int) -> onnxruntime.InferenceSession:
    """A classifier whose input is "rows" and whose output "probabilities" is a plain tensor."""
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    shape = [("rows", FloatTensorType([None, input_count]))]
    if library_of(fitted) == "XGBoost":
        converted = onnxmltools.convert_xgboost(fitted, initial_types=shape)
    elif library_of(fitted) == "LightGBM":
        converted = onnxmltools.convert_lightgbm(fitted, initial_types=shape, zipmap=False)
    else:
        shape = [("rows", skl2onnx.common.data_types.FloatTensorType([None, input_count]))]
        converted = skl2onnx.convert_sklearn(fitted, initial_types=shape, options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(converted.SerializeToString(), options, ["CPUExecutionProvider"])


def onnx_calls(session: onnxruntime.InferenceSession, input_count: int) -> list[Callable[[np.ndarray], Any]]:
    """Two ways to score a float32 array of one row: a plain run, and a run on buffers bound in advance."""
    row, scores = np.zeros((1, input_count), np.float32), np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("rows", "cpu", 0, np.float32, row.shape, row.ctypes.data)
    binding.bind_output("probabilities", "cpu", 0, np.float32, scores.shape, scores.ctypes.data)

    def bound(given: np.ndarray) -> np.ndarray:
        row[:] = given
        session.run_with_iobinding(binding)
        return scores

    return [lambda given: session.run(["probabilities"], {"rows": given})[0], bound]


def time_onnx(fitted: Any, rows: np.ndarray) -> Timing:
    session, singles = onnx_session(fitted, rows.shape[1]), rows.astype(np.float32)
    predict = partial(session.run, ["probabilities"], {"rows": singles})
    scores, calls = predict()[0][:, 1], onnx_calls(session, rows.shape[1])
    for call in calls:
        np.testing.assert_allclose(call(singles[:1])[0, 1], scores[0], atol=1e-5)
    one = min(seconds_per_call(call, list(singles[:SINGLE_ROWS, None])) for call in calls)
    return Timing(scores, one, best_seconds(predict) / len(rows))


@cache
def _lleaves_python() -> Path:
    """lleaves needs an older llvmlite than Numba does, so it gets an environment of its own."""
    python = ROOT / ".venv-lleaves" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    if subprocess.run([python, "-c", "import lleaves"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "-q", "lleaves", "llvmlite<0.44"], check=True)
    return python


def time_lleaves(fitted: Any, rows: np.ndarray) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        fitted.booster_.save_model(Path(folder, "model.txt"))
        np.save(Path(folder, "rows.npy"), rows)
        command = [_lleaves_python(), "-m", "benchmarks.lleaves_side", folder, str(SINGLE_ROWS)]
        subprocess.run(command, cwd=ROOT, check=True)
        with np.load(Path(folder, "lleaves.npz")) as result:
            return Timing(result["scores"], float(result["one"]), float(result["many"]))
