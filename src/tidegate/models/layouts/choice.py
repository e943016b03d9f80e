"""Checks a definition and picks the fastest layout that can hold it."""

from tidegate.kernel.scoring.linear import Linear, score_linear
from tidegate.models.checks import check_definition
from tidegate.models.definition import Definition
from tidegate.models.layouts.program import Program, pack
from tidegate.models.layouts.sweep import sweep_program
from tidegate.models.layouts.walk import walk_program
from tidegate.models.nodes import gather_nodes


def program_for(definition: Definition) -> Program:
    check_definition(definition)
    if definition.weights is not None:
        return Program(pack(Linear, definition, weights=definition.weights), 0, score_linear, score_linear)
    nodes = gather_nodes(definition)
    return sweep_program(definition, nodes) or walk_program(definition, nodes)
