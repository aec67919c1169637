"""Runs every example of the README, the manual and the docstrings."""

import doctest
import importlib
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from torch_geometric_hmn import io

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in sorted(ROOT.glob("docs/**/*.md")) if BLOCK.search(page.read_text())]
SOURCES = [path for path in ROOT.glob("torch_geometric_hmn/**/*.py") if ">>> " in path.read_text()]
OPTIONAL = re.compile(r"^(?:import|from) (lightning|captum)\b", re.MULTILINE)


def run(page, first=0, **names):
    """Runs a page's blocks in order. If one needs an absent package, the others still run."""
    absent = []
    for block in BLOCK.findall(page.read_text())[first:]:
        lacking = [name for name in OPTIONAL.findall(block) if not find_spec(name)]
        absent += lacking
        if not lacking:
            exec(compile(block, str(page), "exec"), names)
    if absent:
        pytest.skip(f"the other blocks passed, but some need {' and '.join(absent)}")
    return names


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_readme_trains_its_models():
    names = run(ROOT / "README.md")
    assert names["accuracy"] > 0.96
    assert (names["predicted"] == names["data"].y)[~names["train"]].float().mean() > 0.96


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    run(page)


@pytest.mark.parametrize("source", sorted(SOURCES), ids=lambda source: source.stem)
def test_docstring_examples(source):
    module = importlib.import_module(".".join(source.relative_to(ROOT).with_suffix("").parts))
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_metabolism_tutorial_on_a_real_model(real_data):
    data = io.read_hypergraph(real_data / "metabolic" / "iJO1366.json")
    assert run(ROOT / "docs" / "tutorial-metabolism.md", first=-1, data=data)["accuracy"] > 0.6
