from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tidegate import Model


@pytest.fixture(scope="session")
def data():
    """Numbers with and without gaps, a frame with categories, and a target of each kind."""
    random = np.random.default_rng(0)
    dense = random.normal(size=(700, 5))
    dense[:, 3] = random.integers(-2, 3, 700)
    frame = pd.DataFrame(
        {
            "amount": dense[:, 0],
            "shop": pd.Categorical(random.choice(["air", "bar", "cab", "diy", "eat", "fuel", None], 700)),
            "hour of day": dense[:, 1],
            "branch": pd.Categorical(random.choice([5, 10, 20, 40], 700)),
        }
    )
    value = dense[:, 0] + dense[:, 1] * dense[:, 2] + (dense[:, 3] == 0) + random.normal(size=700) / 3
    mixed = (
        dense[:, 0] + 2 * frame["shop"].isin(["air", "diy"]) - frame["shop"].isna() - (frame["branch"] == 10)
    )
    return SimpleNamespace(
        dense=dense,
        gappy=np.where(random.random(dense.shape) < 0.1, np.nan, dense),
        value=value,
        positive=np.exp(value / 2),
        binary=(value > 0.5).astype(int),
        classes=np.digitize(value, [-0.5, 0.8]),
        frame=frame,
        mixed=mixed.to_numpy(),
    )


@pytest.fixture
def agree(tmp_path):
    """Loads a model and checks it against its library, row by row, in bulk and after saving."""

    def check(source, rows, expected, rtol=1e-6, atol=1e-12):
        model = Model.load(source)
        scores = model.predict(rows)
        assert scores.shape == np.shape(expected)
        np.testing.assert_allclose(scores, expected, rtol=rtol, atol=atol)
        single = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
        np.testing.assert_array_equal([model.predict_one(row) for row in single], scores)
        model.save(tmp_path / "saved.json")
        np.testing.assert_array_equal(Model.load(tmp_path / "saved.json").predict(rows), scores)
        return model

    return check


@pytest.fixture(scope="session")
def around():
    """Rows that put an input on a threshold, its float32 and float64 neighbours, and where rounding turns."""

    def rows(background, splits):
        made = []
        for number, (position, threshold) in enumerate(splits):
            single = np.float32(threshold)
            near = [float(np.nextafter(single, np.float32(side))) for side in (-np.inf, np.inf)]
            centres = [threshold, float(single), *near, *((float(single) + other) / 2 for other in near)]
            for value in (np.nextafter(c, side) for c in centres for side in (-np.inf, c, np.inf)):
                made.append(background[number % len(background)].copy())
                made[-1][position] = value
        assert made
        return np.array(made)

    return rows
