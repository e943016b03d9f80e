"""What every layout shares: one buffer of tables, and the kernels that read it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidegate.kernel.language.jit import Entry
from tidegate.kernel.language.pointers import WORD_BYTES, Struct, Words
from tidegate.kernel.scoring.job import ScoreJob
from tidegate.kernel.scoring.tables import Total
from tidegate.models.definition import Definition, Integers
from tidegate.models.nodes import Nodes

ScoringKernel = Entry[[ScoreJob, Words, int, int], int]
_LINE_BYTES = 64


@dataclass(frozen=True)
class Program:
    tables: Integers  # holds addresses into itself, so a copy is of no use
    scratch_words: int
    row_kernel: ScoringKernel
    bulk_kernel: ScoringKernel


def aligned_words(count: int) -> Integers:
    """Zeros that start on a cache line."""
    room = np.zeros(count + _LINE_BYTES // WORD_BYTES, np.int64)
    return room[-room.ctypes.data % _LINE_BYTES // WORD_BYTES :][:count]


def records(kind: type[Struct], **columns: Any) -> NDArray[Any]:
    """An array of structs, from a column for each field."""
    shape = [(name, np.float64 if hint is float else np.int64) for name, hint in kind.field_types.items()]
    made = np.zeros(np.broadcast(*columns.values()).shape, shape)
    for name in kind.field_types:
        made[name] = columns[name]
    return made


def pack(head: type[Struct], definition: Definition, **own_fields: Any) -> Integers:
    """A head followed by the arrays among its fields, each of which it holds by address."""
    fields = own_fields | {
        "input_count": definition.input_count,
        "output_count": definition.base.size,
        "base": definition.base.astype(np.float32 if definition.single_precision else np.float64).astype(
            float
        ),
        "divisor": definition.divisor,
        "link": definition.link,
        "checks_for_missing": definition.needs_every_input and definition.weights is None,
    }
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    sizes = np.array([head.item_bytes, *(array.nbytes for array in arrays.values())])
    ends = np.cumsum(sizes + -sizes % _LINE_BYTES).tolist()
    tables = aligned_words(ends[-1] // WORD_BYTES)
    for (name, array), start in zip(arrays.items(), ends, strict=False):
        tables.view(np.uint8)[start : start + array.nbytes] = array.ravel().view(np.uint8)
        fields[name] = tables.ctypes.data + start
    for name, value in fields.items():
        setattr(head.to(tables), name, value)
    return tables


def forest_fields(definition: Definition, nodes: Nodes, places: Integers, tree_stride: int) -> dict[str, Any]:
    """The fields of a Forest, given where each leaf's value goes."""
    width, outputs = nodes.leaf_values.shape[1], np.arange(definition.base.size)
    values = np.zeros((width, places.max() + 1), np.float32 if definition.single_precision else np.float64)
    values[:, places] = nodes.leaf_values.T
    if width == 1:
        first, stop = np.searchsorted(nodes.tree_output, [outputs, outputs + 1])
        totals = records(Total, first_tree=first, stop_tree=stop, first_value=0)
    else:
        totals = records(
            Total, first_tree=0, stop_tree=nodes.roots.size, first_value=outputs * values.shape[1]
        )
    return {
        "tree_count": nodes.roots.size,
        "totals": totals,
        "values": values,
        "single_precision": definition.single_precision,
        "tree_stride": tree_stride,
    }


def reading_fields(definition: Definition, readings: Integers) -> dict[str, Any]:
    """Each reading's input, and the bounds of the values that count as missing: NaN where none do."""
    low, high = np.where(readings[:, None] & 1, definition.missing_range or (np.nan, np.nan), np.nan).T
    return {"input": readings >> 1, "missing_from": low, "missing_to": high}
