"""Reads a policy file, checks it, and builds its plan."""

import os
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tidegate.errors import PolicyError, suggestion
from tidegate.kernel.expressions.operations import Op
from tidegate.models.model import Model
from tidegate.policy.algebra import Algebra
from tidegate.policy.document import Document, Keys
from tidegate.policy.events import read_event_section
from tidegate.policy.graph import Node, needed_by
from tidegate.policy.lookups import LookupSource, inline_list, load_list, load_table
from tidegate.policy.policy import Plan, Policy
from tidegate.policy.schema import EventSection, ListSection, ModelSection, PolicyFile, Rule
from tidegate.policy.scores import PolicyModel, input_order, score_nodes
from tidegate.policy.syntax import Expression, identifier
from tidegate.policy.translation import Forbidden, Scope, Translation
from tidegate.policy.types import NONE, NUMBER, TEXT, TIME, type_of
from tidegate.policy.units import parse_size

_RESULT_COLUMNS = ("action", "rules", "flags")
_NO_EVENTS = EventSection(time="time")


def load_policy(path: str | os.PathLike[str] | Policy, *, training: str | None = None) -> Policy:
    """With `training`, that model need not exist; the rules and whatever needs its score are left out."""
    if isinstance(path, Policy):
        return path
    if not isinstance(path, str | os.PathLike):
        raise PolicyError(f"A policy is given by the path of its file, not as {type(path).__name__}.")
    document = Document(Path(path))
    return _Loader(document, document.parse(), training).load()


class _Loader:
    def __init__(self, document: Document, content: PolicyFile, training: str | None) -> None:
        self.document, self.content, self.training = document, content, training
        if content.event is None and (content.features or content.rules):
            document.report((), "Features and rules need an [event] section that names the `time` column.")
        if training is not None and training not in content.models:
            known = (
                f" Its models are {', '.join(content.models)}."
                if content.models
                else " Add it, with its `file` and `inputs`."
            )
            document.report(("models",), f"The policy has no [models.{training}].{known}")
        self.event = read_event_section(
            document, content.event or _NO_EVENTS, [*content.features, *content.models]
        )
        document.raise_problems()
        self.graph = Algebra(self.event.zone)
        specs = self.event.fields | self.event.outcome_fields
        self.fields = {
            name: self.graph.node("field", type_of(spec), detail=name)
            for name, spec in specs.items()
            if name not in self.event.secrets
        }
        self.scope = Scope(self.graph, self.fields[self.event.time])
        self.places: dict[str, Keys] = {}
        self.rule_places: dict[str, int] = {}
        self.files = [document.path]
        self.expressions: dict[str, Expression] = {}
        self.models: dict[str, PolicyModel] = {}

    def load(self) -> Policy:
        content, document = self.content, self.document
        self._declare_names()
        self._read_lookups()
        self._build_in_order()
        conditions = [] if self.training else [self._condition(*each) for each in enumerate(content.rules)]
        if len(set(content.actions)) < len(content.actions):
            document.report(("actions",), "An action is listed twice.")
        memory_limit = None
        with document.checking("memory_limit"):
            memory_limit = None if content.memory_limit is None else parse_size(content.memory_limit)
        document.raise_problems()
        plan = self._plan(list(filter(None, conditions)))
        self._check_label_timing(plan)
        models = {name: self.models[name] for name in content.models if name in self.models}
        notes = [
            f"Model {name!r}: {note}"
            for name, each in models.items()
            if each.model
            for note in each.model.notes
        ]
        rules = () if self.training else tuple(content.rules)
        files, actions = tuple(self.files), tuple(content.actions)
        return Policy(
            document.path, files, actions, memory_limit, self.event, models, rules, tuple(notes), plan
        )

    def _declare_names(self) -> None:
        content, event = self.content, self.event
        places: list[tuple[str, Keys]] = [(name, ("event", "fields", name)) for name in event.fields]
        for section in ("lists", "tables", "features", "models"):
            places += [(name, (section, name)) for name in getattr(content, section)]
        for name, keys in places:
            if name == "label" or (name in _RESULT_COLUMNS and keys[0] not in ("lists", "tables")):
                hint = (
                    f' Rename it, as in my_{name} = {{ type = "text", path = "{name}" }}.'
                    if keys[0] == "event"
                    else ""
                )
                self.document.report(keys, f"The name {name!r} is reserved.{hint}")
            elif (first := self.places.setdefault(identifier(name), keys)) != keys:
                self.document.report(
                    keys, f"The name {name!r} is already used in [{'.'.join(map(str, first[:-1]))}]."
                )
        self.document.raise_problems()
        self.scope.declared = [name for name, _ in places]
        for name in event.outcome_fields:
            reason = f"{name} is not known when the event is decided. Use `label` in a window."
            self.scope.meanings[identifier(name)] = Forbidden(reason)
        for name in event.fields:
            secret = Forbidden(f"{name} is secret, so nothing may use it.")
            self.scope.meanings[identifier(name)] = self.fields.get(name, secret)

    def _file(self, name: str) -> Path:
        if "\0" in name:
            raise PolicyError(f"{name!r} is not the name of a file.")
        self.files.append(self.document.path.parent / name)
        return self.files[-1]

    def _read_lookups(self) -> None:
        for name, given in self.content.lists.items():
            with self.document.checking("lists", name):
                if isinstance(given, list):
                    self.scope.meanings[identifier(name)] = inline_list(name, given)
                else:
                    section = ListSection(file=given) if isinstance(given, str) else given
                    self.scope.meanings[identifier(name)] = load_list(name, section, self._file(section.file))
        for name, table in self.content.tables.items():
            with self.document.checking("tables", name):
                self.scope.meanings[identifier(name)] = load_table(name, table, self._file(table.file))

    def _read_model(self, name: str, section: ModelSection) -> PolicyModel:
        file = self._file(section.file)
        if name == self.training and section.inputs:
            return PolicyModel(file, tuple(section.inputs), None)
        if not file.exists():
            first = "" if section.inputs else "list its `inputs` and "
            raise PolicyError(
                f"{file} does not exist. To make it, {first}run `tidegate train` with --model {name}."
            )
        model = Model.load(file)
        return PolicyModel(file, input_order(model, section.inputs), None if name == self.training else model)

    def _build_in_order(self) -> None:
        needs: dict[str, set[str]] = {}
        for name, source in self.content.features.items():
            with self.document.checking("features", name):
                self.expressions[name] = Expression.parse(source)
                needs[identifier(name)] = self.expressions[name].names()
        for name, section in self.content.models.items():
            with self.document.checking("models", name):
                self.models[name] = self._read_model(name, section)
                needs[identifier(name)] = set(map(identifier, self.models[name].inputs))
        for key in self._without_cycles(needs):
            if key in needs and self._is_ready(needs[key]):
                keys = self.places[key]
                self.graph.owner = name = str(keys[1])
                with self.document.checking(*keys, *(["inputs"] if keys[0] == "models" else [])):
                    self._build(name)

    def _without_cycles(self, needs: dict[str, set[str]]) -> list[str]:
        while True:
            try:
                return list(
                    TopologicalSorter({key: sorted(names) for key, names in needs.items()}).static_order()
                )
            except CycleError as error:
                cycle = error.args[1][::-1]
                self.document.report(self.places[cycle[0]], f"This is a cycle: {' needs '.join(cycle)}.")
                for key in cycle:
                    needs.pop(key, None)

    def _is_ready(self, names: set[str]) -> bool:
        """False if it needs something that failed, which has been reported already."""
        return all(name in self.scope.meanings or name not in self.places for name in names)

    def _build(self, name: str) -> None:
        if name in self.expressions:
            node = Translation(self.scope, self.expressions[name]).node()
            self.scope.meanings[identifier(name)] = (
                self.graph.constant(NUMBER, None) if node.type == NONE else node
            )
        elif model := self.models[name].model:
            scores = score_nodes(self.scope, model, self.models[name].inputs)
            self.scope.meanings[identifier(name)] = scores if len(scores) > 1 else scores[0]
        else:
            for input_name in self.models[name].inputs:
                if (value := self.scope.value(input_name)).type != TEXT:
                    self.graph.to_number(value, f"The input {input_name!r}")

    def _condition(self, index: int, rule: Rule) -> Node | None:
        graph, document, actions = self.graph, self.document, self.content.actions
        graph.owner = rule.name
        if rule.action not in actions:
            hint = suggestion(rule.action, actions) or f" The actions are {', '.join(actions)}."
            document.report(("rules", index, "action"), f"The action {rule.action!r} is unknown.{hint}")
        if self.rule_places.setdefault(rule.name, index) != index:
            document.report(("rules", index, "name"), f"Another rule is already named {rule.name!r}.")
        condition = None
        with document.checking("rules", index, "when"):
            expression = Expression.parse(rule.when)
            if self._is_ready(expression.names()):
                condition = graph.condition(Translation(self.scope, expression).node(), "A rule")
        with document.checking("rules", index, "kinds"):
            if rule.kinds and self.event.kind is None:
                raise PolicyError("`kinds` needs `kind` in [event], the column that holds an event's kind.")
            if rule.kinds and self.event.kind and condition:
                applies = self._is_of_kind(self.fields[self.event.kind], rule.kinds)
                condition = graph.select(applies, condition, graph.literal(False))
        return condition

    def _is_of_kind(self, kind: Node, listed: list[str | int]) -> Node:
        """Whatever its case, or a caller's "Deposit" would slip past the rules for "deposit"."""
        graph = self.graph
        if kind.type == TEXT:
            # Letter by letter, as the kernel does it.
            lowered = ("".join(map(str.lower, str(each))) for each in listed)
            return self.scope.is_among(graph.node(Op.LOWER, TEXT, kind), list(map(graph.literal, lowered)))
        try:
            return self.scope.is_among(kind, [graph.literal(int(each)) for each in listed])
        except ValueError:
            raise PolicyError(f"{self.event.kind} is an integer, so `kinds` must list integers.") from None

    def _plan(self, conditions: list[Node]) -> Plan:
        graph, event = self.graph, self.event
        built = {name: self.scope.meanings.get(identifier(name)) for name in self.scope.declared}
        features = {name: node for name in self.content.features if isinstance(node := built[name], Node)}
        # A value that is exact only because a literal is reads best as a plain number.
        features |= {
            name: graph.to_number(node)
            for name, node in features.items()
            if node.type.kind == "decimal" and not node.type.is_money
        }
        # A repeat's first answer is written over the features, so a field or a constant gets a copy.
        features |= {
            name: graph.node(Op.COALESCE, node.type, node, node)
            for name, node in features.items()
            if node.op in ("field", "constant")
        }
        scores = {
            name: found if isinstance(found, tuple) else (found,)
            for name in self.content.models
            if isinstance(found := built[name], Node | tuple)
        }
        key = self.fields[event.id] if event.id else None
        if key and event.kind:
            # An event may have no kind; no text is as empty as this one.
            kind = graph.node(Op.COALESCE, TEXT, self.fields[event.kind], graph.constant(TEXT, "\0"))
            key = graph.node(Op.PAIR, TEXT, kind, key)
        due = graph.node(Op.WORD_ADD, TIME, self.scope.time, graph.literal(event.label_delay_us))
        if event.label_time:
            has_delay = self.content.event is not None and self.content.event.label_delay is not None
            stated = self.fields[event.label_time]
            due = graph.coalesce(stated, due) if has_delay else stated
        roots = [*self.fields.values(), *features.values(), *conditions, due, *filter(None, [key])]
        nodes = needed_by([*roots, *(score for each in scores.values() for score in each)])
        declared = [meaning for meaning in built.values() if isinstance(meaning, LookupSource)]
        lookups = list(dict.fromkeys(declared + [node.detail for node in nodes if node.op == Op.FIND_ROW]))
        return Plan(nodes, self.fields, features, scores, conditions, key, due, lookups)

    def _check_label_timing(self, plan: Plan) -> None:
        section = self.content.event
        if section and section.label and section.label_delay is None and section.label_time is None:
            for node in plan.nodes:
                if node.op == "window" and node.detail.value_if_labelled and not node.detail.delay:
                    self.document.report(
                        ("event", "label"),
                        f"{node.owner!r} reads outcomes, so say when they become known with label_delay or "
                        "label_time. Otherwise a backtest would learn of each too soon.",
                    )
        self.document.raise_problems()
