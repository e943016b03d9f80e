"""A model as plain data, the same whichever library trained it.

Readers fold each library's habits into this form: a number goes left when it is at most the threshold,
in float64; a category goes left when it is listed; a missing value goes where `missing_left` says.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tidegate.errors import ModelError
from tidegate.kernel.scoring.categories import Rounding
from tidegate.kernel.scoring.tables import Link

Numbers = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

LEAF = -1
MAX_INPUTS = 100_000
MAX_OUTPUTS = 10_000
MAX_NODES = 100_000_000
MAX_DEPTH = 10_000


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ModelError(f"The model is damaged: {fault}.")


def unsupported(what: str, advice: str = "") -> ModelError:
    return ModelError(f"Tidegate cannot run {what}. {advice}".rstrip())


@dataclass(frozen=True, kw_only=True)
class Tree:
    """Arrays with an item for each node. Node 0 is the root, and a leaf's children are LEAF."""

    left: Integers
    right: Integers
    input: Integers
    threshold: Numbers
    missing_left: Flags
    values: Numbers  # a row for each node: one value, or one for every output
    output: int = 0  # where a single value is added
    categories: Mapping[int, Numbers] = field(default_factory=dict)  # by node, in place of a threshold
    uses_missing_range: Flags | None = None
    cover: Numbers | None = None  # the weight of the training rows that reached each node


@dataclass(frozen=True, kw_only=True)
class Definition:
    """Output k is link((base[k] + its trees' leaves, or its weights times the inputs) / divisor)."""

    source: str
    input_count: int
    input_names: tuple[str, ...] | None = None
    base: Numbers
    trees: tuple[Tree, ...] = ()
    weights: Numbers | None = None  # a row for each output; a missing input adds nothing
    divisor: float = 1.0
    link: Link = Link.IDENTITY
    single_precision: bool = False  # of the running sum of leaves
    needs_every_input: bool = False  # if so, a missing input gives a missing score
    missing_range: tuple[float, float] | None = None  # also missing, at the nodes that use it
    category_rounding: Rounding = Rounding.NONE
    categories: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    unseen_category: float = np.nan
    notes: tuple[str, ...] = ()


def category_text(value: Any) -> str:
    """How a category is spelt in a saved mapping: 5, 5.0 and "5" are the same."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    return str(value)


def numbered(categories: Any) -> dict[str, float]:
    return {category_text(category): float(code) for code, category in enumerate(categories)}


def real_names(names: Any, made_up_prefix: str = "") -> tuple[str, ...] | None:
    """The inputs' names, unless there are none or the library made them up."""
    given = () if names is None else tuple(map(str, names))
    made_up = all(name in ("", f"{made_up_prefix}{position}") for position, name in enumerate(given))
    return None if made_up else given


def float32_at_most(threshold: ArrayLike) -> Numbers:
    """The largest float64 that is still at most the threshold once it is rounded to float32."""
    wanted = np.asarray(threshold, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = wanted.astype(np.float32)
        low = np.where(nearest > wanted, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        high = np.nextafter(low, np.float32(np.inf))
        # Rounding overflows as if infinity were 2 ** 128.
        middle = np.clip([low.astype(np.float64), high], -(2.0**128), 2.0**128).mean(axis=0)
        bound = np.where(middle.astype(np.float32) > low, np.nextafter(middle, -np.inf), middle)
    return np.where(wanted == np.inf, np.inf, bound)
