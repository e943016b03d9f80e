"""A faulty policy gets a PolicyError that says what is wrong, and where."""

import re
from contextlib import suppress
from random import Random

import pytest

from tests.policies import at, write_policy
from tidegate import Engine
from tidegate.errors import EventError, PolicyError
from tidegate.policy.functions import FUNCTIONS
from tidegate.policy.loading import load_policy
from tidegate.policy.windows import WINDOW_FUNCTIONS

POLICY = """\
actions = ["allow", "block"]
memory_limit = "1GB"

[event]
id = "id"
time = "time"
kind = "type"
timezone = "UTC"
label = "fraud"
label_delay = "7d"
optional = ["card"]

[event.fields]
card = "text"
amount = "decimal(2)"
rate = { type = "number", class = "plain" }
cvv = { type = "text", class = "secret" }

[lists]
stolen = ["a", 7]

[tables.limits]
file = "limits.csv"
key = "card"
columns = { credit = "decimal(2)" }

[features]
spent = "sum(amount, by=card, window='1d')"
"比率" = "amount / spent"
risk = "mean(label, by=(card, hour(time)), window='7d', delay='7d')"

[[rules]]
name = "stolen"
when = "card in stolen"
action = "block"

[[rules]]
name = "over"
when = '''
  比率 > 0.5
  and spent > limits[card].credit'''
action = "block"
kinds = ["payment"]
"""
EVENT = {"id": 1, "time": at(0), "type": "payment", "card": "c", "amount": 5, "rate": 0.5, "cvv": "123"}


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "limits.csv").write_text("card,credit\nc,1\n")

    def save(text):
        (tmp_path / "policy.toml").write_text(text, encoding="utf-8", newline="")
        return tmp_path / "policy.toml"

    return save


def problems(path):
    with pytest.raises(PolicyError) as refusal:
        load_policy(path)
    return str(refusal.value).replace(f"{path}:", "").splitlines()


def with_feature(source):
    return POLICY.replace("[features]\n", f'[features]\nextra = """{source}"""\n')


@pytest.mark.parametrize("text", [POLICY, "\ufeff" + POLICY.replace("\n", "\r\n")])
def test_the_policy_that_the_others_spoil_is_sound(saved, text):
    with Engine(saved(text)) as engine:
        assert engine.decide(EVENT).rules == ["over"]


def test_every_section_is_optional(saved):
    assert load_policy(saved("")).actions == ("allow", "review", "block")


# In each replacement, ^ marks the place that the message must give.
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("timezone =", "^timzone =", "Did you mean 'timezone'"),
        ("[features]", "^[featurs]", "Did you mean 'features'"),
        ('timezone = "UTC"', '^timezone = "Asia/Shanghi"', "Did you mean 'Asia/Shanghai'"),
        ('timezone = "UTC"', "^timezone = 8", "Expected text in quotes"),
        ('timezone = "UTC"', "timezone = ^UTC", "not valid TOML"),
        ('label_delay = "7d"', '^label_delay = "7 days"', "not a duration"),
        ('memory_limit = "1GB"', '^memory_limit = "lots"', "not a size"),
        ('optional = ["card"]', '^optional = ["crad"]', "Did you mean 'card'"),
        ('optional = ["card"]', '^optional = ["id"]', "every event must have"),
        ('optional = ["card"]', '^optional = "card"', "Expected a list"),
        ('time = "time"', '^time = "amount"', "must be of type time"),
        ('card = "text"', '^card = "txet"', "Did you mean 'text'"),
        ('card = "text"', '^card = "decimal(19)"', "at most 18 places"),
        ('class = "plain"', '^class = "public"', "not one of 'plain', 'personal', 'secret'"),
        ('class = "plain"', '^clas = "plain"', "Did you mean 'class'"),
        ('[tables.limits]\nfile = "limits', '^[tables.limits]\nfile = "absent', "absent.csv"),
        ('[tables.limits]\nfile = "limits', '^[tables.limits]\nfile = "\\u0000', "file"),
        ("[features]", '[features]\n^card = "1"', "already used in [event.fields]"),
        ("[features]", '[features]\n^action = "1"', "reserved"),
        ("[features]", "[features]\n^one = 1", "Expected text in quotes"),
        ("amount / spent", "amount / ^spnet", "Did you mean 'spent'"),
        ("by=card,", "by=card, ^windw=3,", "Did you mean 'window'"),
        ("card in stolen", "card in ^stolne", "Did you mean 'stolen'"),
        ("比率 > 0.5", "比率 > ^trheshold", "unknown"),
        ("limits[card].credit", "^limits[card].credti", "Did you mean 'credit'"),
        ('name = "over"', '^name = "stolen"', "already named"),
        ('action = "block"\nkinds', '^action = "blok"\nkinds', "Did you mean 'block'"),
        ('kinds = ["payment"]', '^final = "yes"', "Expected true or false"),
        ('kinds = ["payment"]', '^kinds = [""]', "empty"),
        ('[[rules]]\nname = "over"', "^[[rules]]", "'name' is required"),
        ('when = "card in stolen"', '^when = "amount"', "needs a condition"),
        ("[lists]", '^[models.m]\nfile = "m.json"\n[lists]', "tidegate train"),
    ],
)
def test_a_fault_is_reported_once_at_its_place(saved, old, new, cause):
    text = POLICY.replace(old, new)
    before = text[: text.index("^")].split("\n")
    (problem,) = problems(saved(text.replace("^", "")))
    assert problem.startswith(f"{len(before)}:{len(before[-1]) + 1}: ")
    assert cause in problem


@pytest.mark.parametrize(
    ("source", "cause"),
    {
        "": "empty",
        "amount >": "not a valid expression",
        "1) + (2": "not a valid expression",
        "card + 1": "needs a number, but this is text",
        "card == 5": "Write text in quotes",
        "card < 'a'": "no order",
        "card == None": "is None",
        "amount and True": "needs a condition",
        "(amount > 1) & (rate > 1)": "`and`",
        "amount > 1 and true": "Did you mean 'True'",
        "card.lower()": "lower(x",
        "time > 'soon'": "not a time",
        "hour(amount)": "needs a time",
        "day(time, starts='25:00')": "not a time of day",
        "sqr(amount)": "Did you mean 'sqrt'",
        "abs()": "Write abs(x)",
        "max(amount, by=card)": "highest",
        "cvv": "secret",
        "fraud": "Use `label`",
        "stolen": "x in stolen",
        "label": "only in count, sum and mean",
        "sum(label)": "over a duration",
        "sum(label, window=5)": "over a duration",
        "highest(label, window='1d')": "only in count, sum and mean",
        "count(by=label, window='1d')": "only in count, sum and mean",
        "count(window='1d', current=label)": "only in count, sum and mean",
        "sum()": "Write sum(x",
        "sum(card)": "needs a number",
        "count(by='card')": "without quotes",
        "count(by=card, at=(card, card))": "as many parts",
        "count(by=card, at=amount)": "alike",
        "count(window=0)": "from 1",
        "count(window='0s')": "longer than zero",
        "count(window='1w')": "not a duration",
        "count(window='36526d')": "100 years",
        "distinct(card)": "Give it a window",
        "quantile(amount, 95, window=9)": "from 0 to 1",
        "lag(amount, 3, window=2)": "does not reach",
        "ewma(amount)": "span=N or halflife",
        "ewma(amount, span=3, window=3)": "does not take 'window'",
        "1e309": "too large",
        "1e999999999": "too large",
        "1e99999999999999999999999": "too large",
        "card == '\\\\ud800'": "Unicode",
        "__import__('os')": "unknown",
        "[x for x in stolen]": "not part of",
        "(lambda: 1)()": "not part of",
        "f'{card}'": "not part of",
        "amount.real": "not part of",
    }.items(),
)
def test_a_faulty_expression_is_explained(saved, source, cause):
    (problem,) = problems(saved(with_feature(source)))
    assert re.match(r"28:\d+: features\.extra: ", problem)
    assert cause in problem


def test_all_faults_are_reported_but_not_their_consequences(saved):
    text = POLICY.replace("sum(amount", "sum(amuont").replace("hour(", "huor(").replace("in stolen", "in")
    assert [problem.split(":")[0] for problem in problems(saved(text))] == ["28", "30", "34"]


def test_cycles_are_named(tmp_path):
    features = {"a": "b + 1", "b": "lag(c, 1)", "c": "a", "own": "own", "after": "a"}
    first, second = problems(write_policy(tmp_path, {}, features))
    assert re.search("a needs b needs c needs a|b needs c needs a needs b|c needs a needs b needs c", first)
    assert "own needs own" in second


def test_outcomes_must_say_when_they_are_known(saved):
    text = POLICY.replace('label_delay = "7d"\n', "").replace(", delay='7d'", "")
    assert "label_delay" in problems(saved(text))[0]


def test_a_file_that_is_no_policy(tmp_path):
    (tmp_path / "wide.toml").write_text(POLICY, encoding="utf-16")
    (tmp_path / "long.toml").write_text("#" * (2**24 + 1))
    (tmp_path / "deep.toml").write_text("a = " + "[" * 5000)
    causes = {"absent": "cannot be read", "": "cannot be read", "\0": "cannot be read", "wide.toml": "UTF-8"}
    for name, cause in (causes | {"long.toml": "16 MB", "deep.toml": "not valid TOML"}).items():
        assert cause in problems(tmp_path / name)[0]


@pytest.mark.parametrize(
    "nesting",
    [
        "-({})",
        "abs({})",
        "{} + 1",
        "lag({}, 1)",
        "count(by={})",
        "False < ({}) <= True",
        "sum(label + {}, window='1d')",
    ],
)
def test_nesting_works_up_to_its_limit(saved, nesting):
    source = "amount"
    for depth in range(1, 301):
        source = nesting.format(source)
        if depth == 95:
            with Engine(saved(with_feature(source.replace("amount", "rate")))) as engine:
                assert "extra" in engine.decide(EVENT).features
        elif depth in (150, 195):
            with suppress(PolicyError):
                load_policy(saved(with_feature(source)))
    assert re.search("nests at most|too many nested", problems(saved(with_feature(source)))[0])


def test_limits_on_size(tmp_path):
    assert "100,000 characters" in problems(write_policy(tmp_path, {}, {"a": "1" + " " * 100_000}))[0]
    assert "65,536 bytes" in problems(write_policy(tmp_path, {}, {"a": repr("é" * 40_000)}))[0]
    assert "10,000" in problems(write_policy(tmp_path, {}, {f"f{n}": "1" for n in range(10_001)}))[0]
    many = problems(write_policy(tmp_path, {}, {f"f{n}": f"f{n} + g" if n % 2 else "g" for n in range(3000)}))
    assert (len(many), many[-1]) == (31, "There are more problems.")


def test_a_long_chain_of_features(tmp_path):
    features = {f"f{n}": f"f{n + 1} + 1" for n in range(2000)} | {"f2000": "0"}
    with Engine(write_policy(tmp_path, {}, features)) as engine:
        assert engine.decide({"time": at(0)}).features["f0"] == 2000


def runs_or_is_refused(path):
    try:
        engine = Engine(path)
    except PolicyError:
        return False
    with engine, suppress(EventError):
        for id in range(3):
            repr(engine.decide(EVENT | {"id": id}))
    return True


def test_a_mangled_policy_runs_or_is_refused(saved):
    random, tokens = Random(0), re.findall(r"\w+|\s+|.", POLICY)
    extras = [
        "",
        "None",
        "-1",
        "1e400",
        "0",
        '""',
        "[]",
        "{}",
        "\\u0000",
        "\\",
        "'",
        "*",
        "true",
        "2024-01-01",
        "/",
    ]
    outcomes = set()
    for _ in range(800):
        mangled = list(tokens)
        for _ in range(random.randint(1, 2)):
            mangled[random.randrange(len(tokens))] = random.choice(random.choice([tokens, extras]))
        outcomes.add(runs_or_is_refused(saved("".join(mangled))))
    assert outcomes == {True, False}


def test_a_random_expression_runs_or_is_refused(saved):
    random = Random(0)
    leaves = [
        "amount",
        "rate",
        "card",
        "time",
        "day(time)",
        "label",
        "None",
        "True",
        "''",
        "'1d'",
        "0",
        "2",
        "0.5",
    ]
    leaves += ["1e30", "9" * 38, "-1e-18", "stolen", "()", "'2024-01-01'", "(card, rate)"]
    forms = [
        f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "/", "//", "%", "**", "<", "==", "and", "in")
    ]
    forms += [
        "(not {})",
        "(-{})",
        "({} if {} else {})",
        "({} in [{}, {}])",
        "({} is None)",
        "limits[{}].credit",
    ]
    forms += [f"{name}({arguments})" for name in FUNCTIONS for arguments in ("{}", "{}, {}")]
    for name, (positional, _) in WINDOW_FUNCTIONS.items():
        size = "span=2" if name == "ewma" else "window='1d'"
        for named in (f"by={{}}, {size}", f"where={{}}, {size}", "window={}", "by={}, at={}"):
            forms.append(f"{name}({', '.join([*('{}', '1')[: len(positional)], named])})")

    def expression(depth):
        return (
            random.choice(forms).format(*map(expression, [depth - 1, 0, 0]))
            if depth
            else random.choice(leaves)
        )

    assert sum(runs_or_is_refused(saved(with_feature(expression(1 + n % 2)))) for n in range(900)) > 100
