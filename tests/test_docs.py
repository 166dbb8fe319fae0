"""Every example that a user might copy runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import stochad

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(python_blocks(page)), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_prints(script):
    child = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    assert child.stdout


def test_docstring_examples_give_what_they_show():
    attempted = 0
    for module in pkgutil.walk_packages(stochad.__path__, "stochad."):
        if "._" in module.name:
            continue
        try:
            imported = importlib.import_module(module.name)
        except ImportError:
            assert module.name.startswith("stochad.compat.")
            continue
        result = doctest.testmod(imported)
        assert not result.failed, module.name
        attempted += result.attempted
    assert attempted


def test_the_readme_links_to_files_that_exist():
    links = re.findall(r"]\((?!http)([^)#]+)", (ROOT / "README.md").read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []
