from types import SimpleNamespace

import polars as pl
import pytest

from tidegate.inputs import parquet, streams
from tidegate.inputs.files import read_file
from tidegate.inputs.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Saves the content, reads it back, and gives its rows and the sentence for each problem."""

    def read_content(content, specs, name="events.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        batches = list(read_file(path, specs, ReadOptions(**options)))
        frame = pl.concat([batch.frame for batch in batches], how="vertical_relaxed")
        return SimpleNamespace(
            batches=batches,
            columns=frame.columns,
            rows=frame.rows(),
            values=frame.to_series().to_list(),
            problems=[
                batch.describe(problem).removeprefix(f"{path}, ")
                for batch in batches
                for problem in batch.problems
            ],
        )

    return read_content


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 64)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 4)
