"""The manual's examples run, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tidegate import Engine, Model
from tidegate.policy.functions import FUNCTIONS
from tidegate.policy.schema import Section
from tidegate.policy.windows import WINDOW_FUNCTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES = {
    "stolen.txt": "c-1\n",
    "watched.csv": "card,since\nc-2,2024-01-01\n",
    "limits.csv": "card,credit\nc-3,500\n",
}


def text_of(page):
    return page.read_text(encoding="utf-8")


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def policies(page):
    """A snippet that does not name the time is only a part of a policy."""
    return [text for text in snippets(page, "toml") if "time" in tomllib.loads(text).get("event", {})]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with the files that examples name."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    inputs = pd.DataFrame({"amount": [1.0, 9.0], "count_1d": [1, 5]})
    Model.load(LogisticRegression().fit(inputs, [0, 1])).save("fraud.json")
    return tmp_path


@pytest.mark.parametrize("page", list(filter(policies, PAGES)), ids=lambda page: page.name)
def test_policies_load(folder, page):
    for text in policies(page):
        (folder / "policy.toml").write_text(text, encoding="utf-8")
        with Engine("policy.toml") as engine:
            assert engine.policy.features == tuple(tomllib.loads(text).get("features", ()))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name
)
def test_python_runs(folder, page):
    policy = (policies(page) or policies(ROOT / "docs/policy.md"))[0]
    (folder / "policy.toml").write_text(policy, encoding="utf-8")
    names = {"matrix": np.ones((3, 2))}
    for code in snippets(page, "python"):
        exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_reference_names_every_key_and_function():
    keys = {key for section in Section.__subclasses__() for key in section.__struct_encode_fields__}
    assert keys <= set(re.findall(r"[`[.](\w+)", text_of(ROOT / "docs/policy.md")))
    assert {*FUNCTIONS, *WINDOW_FUNCTIONS} <= set(
        re.findall(r"`(\w+)\(", text_of(ROOT / "docs/expressions.md"))
    )
