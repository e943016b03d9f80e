"""Binds a model's inputs to a policy's fields and features."""

from dataclasses import dataclass
from pathlib import Path

from tidegate.errors import PolicyError
from tidegate.models.model import Model
from tidegate.policy.algebra import require
from tidegate.policy.graph import Node
from tidegate.policy.lookups import category_table
from tidegate.policy.translation import Scope
from tidegate.policy.types import NUMBER


@dataclass(frozen=True)
class PolicyModel:
    file: Path
    inputs: tuple[str, ...]  # in the model's own order
    model: Model | None  # None while it is being trained


def input_order(model: Model, listed: list[str] | None) -> tuple[str, ...]:
    """By name where the policy uses the model's names, and by position where it uses its own."""
    own = model.input_names
    if listed is None:
        if own is None:
            raise PolicyError(
                f"The file does not name its {model.input_count} inputs. List them in `inputs`."
            )
        return own
    if len(listed) != model.input_count:
        names = f" ({', '.join(own)})" if own else ""
        raise PolicyError(
            f"The model has {model.input_count} inputs{names}, but `inputs` lists {len(listed)}."
        )
    # LightGBM saves a space in a name as an underscore.
    spellings = {name.replace(" ", "_"): name for name in listed}
    trained = [name.replace(" ", "_") for name in own or ()]
    if sorted(trained) == sorted(spellings):
        return tuple(spellings[name] for name in trained)
    for position, name in enumerate(spelling.replace(" ", "_") for spelling in listed):
        if name in trained and trained[position] != name:
            raise PolicyError(
                f"The model was trained on {', '.join(own or ())}. "
                "List the same names, or others in that order."
            )
    return tuple(listed)


def score_nodes(scope: Scope, model: Model, inputs: tuple[str, ...]) -> tuple[Node, ...]:
    graph, numbers = scope.graph, []
    for position, name in enumerate(inputs):
        value = scope.value(name)
        if position in model.categories:
            require(
                value.type.kind in ("text", "integer", "boolean"), f"The input {name!r}", "a category", value
            )
            if value.type.kind == "boolean":
                value = graph.arithmetic("+", value, graph.literal(0))
            code = scope.cell(category_table(name, model.categories[position]), value, 0)
            unseen = model.unseen_category
            value = graph.unless_missing(
                value, graph.coalesce(code, graph.constant(NUMBER, unseen if unseen == unseen else None))
            )
        numbers.append(graph.to_number(value, f"The input {name!r}"))
    scored = graph.node("model", NUMBER, *numbers, detail=model)
    # Adding zero turns any NaN into the one that stands for missing.
    raw = (graph.node("score", NUMBER, scored, detail=index) for index in range(model.output_count))
    return tuple(graph.arithmetic("+", score, graph.literal(0.0)) for score in raw)
