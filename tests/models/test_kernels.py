"""Random forests of every shape, scored by each kernel and by the definition's own rules."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from tidegate import Model
from tidegate.kernel.language.pointers import Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.models.definition import LEAF, Definition, Tree
from tidegate.models.layouts.program import aligned_words

ROWS = 1200
GUARD = 0x5A5A5A5A5A5A5A5A
SWEEP, WALK, BOTH = (
    ("sweep_rows", "sweep_blocks"),
    ("walk_rows", "walk_blocks"),
    ("walk_rows", "sweep_blocks"),
)


def random_tree(random, leaves, inputs, thresholds, categories, outputs, width):
    size = 2 * leaves - 1
    left, tips, lopsided = np.full(size, LEAF), [0], random.random() < 0.3
    for child in range(1, size, 2):
        left[
            tips.pop(-random.integers(1, min(2, len(tips)) + 1) if lopsided else random.integers(len(tips)))
        ] = child
        tips += [child, child + 1]
    position = random.integers(inputs, size=size)
    by_category = np.flatnonzero((left != LEAF) & (position < 2)).tolist() if categories else []
    return Tree(
        left=left,
        right=np.where(left == LEAF, LEAF, left + 1),
        input=position,
        threshold=random.integers(thresholds, size=size) - thresholds // 2 + 0.0,
        missing_left=random.random(size) < 0.5,
        uses_missing_range=position % 3 == 0,
        values=random.normal(size=(size, width)).astype(np.float32).astype(float),
        output=int(random.integers(outputs)) if width == 1 else 0,
        categories={node: np.flatnonzero(random.random(categories) < 0.5) + 0.0 for node in by_category},
    )


def random_case(trees, leaves, inputs=5, thresholds=40, categories=0, outputs=1, width=1, single=False):
    random = np.random.default_rng(trees)
    sizes = random.permutation([leaves, *random.integers(1, leaves + 1, trees - 1)])
    definition = Definition(
        source="random",
        input_count=inputs,
        base=np.arange(outputs) / 4,
        trees=tuple(random_tree(random, n, inputs, thresholds, categories, outputs, width) for n in sizes),
        single_precision=single,
        missing_range=(3.0, 4.0),
    )
    rows = (
        random.integers(thresholds, size=(ROWS, inputs))
        - thresholds // 2
        + random.choice([0, 0.5], (ROWS, inputs))
    )
    if categories:
        rows[:, :2] = random.integers(-1, categories + 1, (ROWS, 2))
    odd = random.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0], rows.shape)
    return definition, np.where(random.random(rows.shape) < 0.1, odd, rows)


def by_definition(definition, rows):
    sums = np.tile(definition.base, (len(rows), 1)).astype(
        np.float32 if definition.single_precision else float
    )
    for tree in definition.trees:
        reached = np.zeros(len(rows), int)
        for node in np.argsort(tree.left)[(tree.left == LEAF).sum() :].tolist():
            value = rows[:, tree.input[node]]
            left = (
                np.isin(value, tree.categories[node])
                if node in tree.categories
                else value <= tree.threshold[node]
            )
            missing = np.isnan(value) | (tree.uses_missing_range[node] & (value >= 3) & (value <= 4))
            child = np.where(
                np.where(missing, tree.missing_left[node], left), tree.left[node], tree.right[node]
            )
            reached = np.where(reached == node, child, reached)
        sums[:, tree.output : tree.output + tree.values.shape[1]] += tree.values[reached].astype(sums.dtype)
    return sums


def run_kernel(model, kernel, rows, start, stop):
    """Scores a range as the engine does, on dirty scratch with a guard after it."""
    inputs, outputs = rows.T.copy(), np.full((model.output_count, len(rows)), 7.0)
    scratch, record = aligned_words(model.scratch_words + 64), np.zeros(ScoreJob.words, np.int64)
    scratch[:] = GUARD
    scratch[: model.scratch_words] = np.random.default_rng(stop).integers(
        -(2**63), 2**63, model.scratch_words
    )
    addresses = np.array([column.ctypes.data for column in (*inputs, *outputs)])
    job = ScoreJob.to(record)
    job.model, job.inputs = Words.to(model.tables), Words.to(addresses)
    job.outputs = job.inputs + model.input_count
    assert kernel(job, Words.to(scratch), start, stop) == 0
    assert (scratch[model.scratch_words :] == GUARD).all()
    assert (outputs[:, :start] == 7).all() and (outputs[:, stop:] == 7).all()
    return outputs.T[start:stop]


@pytest.mark.parametrize(
    ("shape", "kernels"),
    [
        ({"trees": 1, "leaves": 1}, SWEEP),
        ({"trees": 64, "leaves": 2}, SWEEP),
        ({"trees": 131, "leaves": 20, "single": True}, SWEEP),
        ({"trees": 2000, "leaves": 2, "inputs": 1}, SWEEP),
        ({"trees": 21, "leaves": 256, "inputs": 2, "thresholds": 2000}, SWEEP),
        *[({"trees": 70, "leaves": 40, "inputs": inputs}, SWEEP) for inputs in (8, 9, 17, 32, 33, 65, 128)],
        ({"trees": 70, "leaves": 40, "inputs": 135}, BOTH),
        ({"trees": 70, "leaves": 40, "inputs": 140, "categories": 9, "outputs": 2}, BOTH),
        *[({"trees": 70, "leaves": 12, "categories": count}, SWEEP) for count in (1, 14, 15, 63, 127, 254)],
        ({"trees": 3, "leaves": 256, "inputs": 2, "categories": 30}, SWEEP),
        ({"trees": 75, "leaves": 9, "outputs": 3}, SWEEP),
        ({"trees": 3, "leaves": 9, "outputs": 7}, SWEEP),
        ({"trees": 19, "leaves": 9, "outputs": 3, "width": 3}, SWEEP),
        ({"trees": 70, "leaves": 12, "categories": 255}, WALK),
        ({"trees": 17, "leaves": 257, "single": True}, WALK),
        ({"trees": 17, "leaves": 257, "inputs": 200}, WALK),
        ({"trees": 17, "leaves": 300, "outputs": 2, "categories": 5}, WALK),
        ({"trees": 9, "leaves": 300, "outputs": 3, "width": 3}, WALK),
    ],
    ids=str,
)
def test_every_kernel_follows_the_definition_bit_for_bit(shape, kernels):
    definition, rows = random_case(**shape)
    model, expected = Model(definition), by_definition(definition, rows)
    assert (model.row_kernel.name, model.bulk_kernel.name) == kernels
    for start, stop in (0, ROWS), (0, 1), (5, 5), (3, 66), (3, 67), (7, 134), (7, 264), (ROWS - 70, ROWS):
        for kernel in model.row_kernel, model.bulk_kernel:
            np.testing.assert_array_equal(run_kernel(model, kernel, rows, start, stop), expected[start:stop])


@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx2"), ("generic", "")])
def test_narrower_vectors_give_the_same_bits(processor, features):
    from llvmlite.binding import get_host_cpu_features

    if features and not (platform.machine() == "x86_64" and get_host_cpu_features()["avx2"]):
        pytest.skip("this processor lacks AVX2")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "sweep_blocks"]
    target = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    result = subprocess.run(command, env=target, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
