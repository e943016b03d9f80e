"""Every window function against its brute-force definition."""

from random import Random

import pytest

from tests.brute_force import History, Window, agrees, key_of
from tests.policies import write_policy
from tests.traffic import (
    FIELDS,
    FUNCTIONS,
    frame_of,
    random_events,
    random_label_window,
    random_outcomes,
    random_window,
)
from tidegate import Engine
from tidegate.policy.windows import WINDOW_FUNCTIONS

LATENESS = 60
SHORT_SIZES = (1, 2, 3, 7, 40)
LONG_SIZES = (1, 5, 30, 200, 2500, 6000)
LONG_RUNS = {
    "ordered": {"keys": 40, "drift": 700},
    "disordered": {"keys": 40, "drift": 700, "disorder": LATENESS, "stragglers": 0.02},
}


def engine_for(folder, windows):
    features = {f"w{number}": str(window) for number, window in enumerate(windows)}
    return Engine(write_policy(folder, FIELDS, features, id="id", lateness=f"{LATENESS}s"))


def one_by_one(folder, windows, history):
    """A column of values for each window."""
    rows = []
    with engine_for(folder, windows) as engine:
        for index, event in enumerate(history.events):
            for labelled, label in history.outcomes.get(index, ()):
                engine.label(labelled, label)
            decision = engine.decide(event)
            assert decision.flags == (["late"] if history.is_late(index) else [])
            rows.append(decision.features.values())
    return list(zip(*rows, strict=True))


def alone(folder, window, frame):
    with engine_for(folder, [window]) as engine:
        return engine.decide_many(frame, threads=1)["w0"].to_list()


def faults(window, column, history, indices):
    """The first event at which a window is wrong, if any."""
    for index in indices:
        if not agrees(column[index], expected := history.value(window, index)):
            late = " (late)" if history.is_late(index) else ""
            return [f"{window} at event {index}{late} is {column[index]!r}, not {expected!r}"]
    return []


def sample(random, history, count):
    """Some events, with more than their share of those that came out of order."""
    indices = range(1, len(history.events))
    behind = [index for index in indices if history.times[index] < history.times[index - 1]]
    late = list(filter(history.is_late, indices))
    return sorted(
        index
        for pool in (indices, behind or indices, late or indices)
        for index in random.sample(pool, min(count, len(pool)))
    )


def test_the_definition_covers_every_function():
    assert set(FUNCTIONS) == set(WINDOW_FUNCTIONS)


@pytest.mark.parametrize("disorder", [0, 8])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_short_runs_match_at_every_event(tmp_path, function, disorder):
    random = Random(f"{function} {disorder}")
    history = History(random_events(random, 100, disorder=disorder), LATENESS)
    windows = [random_window(random, function, SHORT_SIZES) for _ in range(50)]
    found = []
    for window, column in zip(windows, one_by_one(tmp_path, windows, history), strict=True):
        found += faults(window, column, history, range(100))
    assert not found, "\n".join(found)


@pytest.fixture(scope="module", params=LONG_RUNS)
def long_run(request, tmp_path_factory):
    """All functions in one policy, where they share keys and spans."""
    random = Random(request.param)
    history = History(random_events(random, 5500, **LONG_RUNS[request.param]), LATENESS)
    windows = [random_window(random, function, LONG_SIZES) for function in FUNCTIONS for _ in range(9)]
    columns = one_by_one(tmp_path_factory.mktemp("long"), windows, history)
    return history, frame_of(history.events), dict(zip(windows, columns, strict=True))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_long_runs_match_shared_and_alone(tmp_path, long_run, function):
    history, frame, columns = long_run
    random, found = Random(function), []
    for window, shared in columns.items():
        if window.function == function:
            single = alone(tmp_path, window, frame)
            differing = [index for index, value in enumerate(single) if value != shared[index]]
            indices = differing[:5] + differing[-5:] + sample(random, history, 5)
            found += faults(window, shared, history, indices)
            found += [f"alone, {fault}" for fault in faults(window, single, history, differing[:20])]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("extent", [{"seconds": 3500}, {"seconds": 150}, {"events": 2100}])
def test_a_busy_key_is_exact_as_its_window_grows_and_shrinks(tmp_path, long_run, extent):
    history = long_run[0]
    assert sum(key_of(("sender",), event) == ("0",) for event in history.events) > 2500
    windows = [
        Window(function, x, ("sender",), parameter=0.75 if function == "quantile" else None, **extent)
        for function in ("sum", "std", "lowest", "highest", "quantile", "distinct", "is_new", "first")
        for x in ("cents", "wild")
    ]
    indices, found = sample(Random(0), history, 4), []
    for window, column in zip(windows, one_by_one(tmp_path, windows, history), strict=True):
        found += faults(window, column, history, indices)
    assert not found, "\n".join(found)


@pytest.mark.parametrize("disorder", [0, 8])
def test_labels_match_at_every_event(tmp_path, disorder):
    random = Random(disorder)
    events = random_events(random, 120, disorder=disorder)
    history = History(events, LATENESS, random_outcomes(random, 120, reach=12))
    windows, found = [random_label_window(random, SHORT_SIZES) for _ in range(50)], []
    for window, column in zip(windows, one_by_one(tmp_path, windows, history), strict=True):
        found += faults(window, column, history, range(120))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("run", LONG_RUNS)
def test_labels_match_over_long_runs(tmp_path, run):
    """Some outcomes come after their event has left every window, and its key has gone to another."""
    random = Random(run)
    outcomes = random_outcomes(random, 4500, reach=40) | random_outcomes(random, 4500, reach=3000)
    history = History(random_events(random, 4500, **LONG_RUNS[run]), LATENESS, outcomes)
    windows, found = [random_label_window(random, LONG_SIZES[1:-1]) for _ in range(16)], []
    for number, shared in enumerate(one_by_one(tmp_path, windows, history)):
        columns = [shared, *(one_by_one(tmp_path, [windows[number]], history) if number < 6 else ())]
        for column in columns:
            found += faults(windows[number], column, history, sample(random, history, 5))
    assert not found, "\n".join(found)
