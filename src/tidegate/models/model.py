"""A trained model, scored by Tidegate's kernels."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tidegate.errors import ModelError
from tidegate.models.binding import bind_row, bind_rows
from tidegate.models.definition import Definition, Numbers
from tidegate.models.layouts.choice import program_for
from tidegate.models.saved import write_saved
from tidegate.models.scoring import BulkScorer, row_scorer
from tidegate.models.sources import blaming, read_file, read_fitted


class Model:
    """A forest or a linear model. Make one with `Model.load`; any number of threads may share it."""

    def __init__(self, definition: Definition) -> None:
        program = program_for(definition)
        self.definition = definition
        self.input_names = definition.input_names
        self.input_count = definition.input_count
        self.output_count = definition.base.size
        self.notes = definition.notes
        # By input position: the number that stands for each category's text, and the one for any other.
        self.categories = definition.categories
        self.unseen_category = definition.unseen_category

        # For callers of the kernels, who keep `tables` alive; see ScoreJob.
        self.tables = program.tables
        self.scratch_words = program.scratch_words
        self.row_kernel = program.row_kernel
        self.bulk_kernel = program.bulk_kernel

        self._program = program
        self._bulk = BulkScorer(program, self.input_count, self.output_count)
        self._score_one: Callable[[Any], Any] = self._compile_and_score_one

    @classmethod
    def load(cls, source: Any, input_names: Iterable[str] | None = None) -> "Model":
        """Reads a model file, or a fitted XGBoost, LightGBM, CatBoost or scikit-learn model.

        `input_names` names the inputs, in the order of training.
        """
        is_path = isinstance(source, str | os.PathLike)
        with blaming(str(source) if is_path else type(source).__name__):
            if isinstance(source, Model):
                definition = source.definition
            else:
                definition = read_file(Path(source)) if is_path else read_fitted(source)
            if input_names is not None:
                definition = replace(definition, input_names=tuple(map(str, input_names)))
            return cls(definition)

    def predict(self, matrix: Any, threads: int = 1) -> Numbers:
        """Scores each row of an array, a list or a frame.

        A binary classifier gives the probability of class 1, a multiclass one a row of probabilities,
        and any other model its value.
        """
        if not isinstance(threads, int | np.integer) or threads < 1:
            raise ModelError(f"threads must be a whole number, 1 or more, not {threads!r}.")
        scores = self._bulk.score(bind_rows(self.definition, matrix), int(threads))
        return scores if self.output_count > 1 else scores.ravel()

    def predict_one(self, vector: Any) -> Any:
        """Scores an array, list, tuple or dict of inputs: a float, or an array of several outputs."""
        score = self._score_one(vector)
        if type(score) is float:
            return score
        if score is None:
            return self.predict_one(bind_row(self.definition, vector))
        return np.frombuffer(score)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model in Tidegate's own format, which is JSON whatever the file's name."""
        write_saved(self.definition, Path(path))

    def _compile_and_score_one(self, vector: Any) -> Any:
        self._score_one = row_scorer(self._program, self.definition)
        return self._score_one(vector)

    def __reduce__(self) -> tuple[Any, ...]:
        # The tables hold addresses, so a copy lays them out afresh.
        return type(self), (self.definition,)

    def __repr__(self) -> str:
        trees = len(self.definition.trees)
        kind = f"{trees} trees" if trees else "linear"
        return f"<Model from {self.definition.source}: {kind}, {self.input_count} inputs>"
