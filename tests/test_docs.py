"""Every example that a user might copy runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest
from manual import EXAMPLE, PAGES, ROOT, with_outputs

import stochad


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_a_page_s_examples_print_what_it_shows(page):
    assert with_outputs(page) == page.read_text("utf-8")


def public_calls():
    listing = r"::: (\S+)(?:\n    options:\n      members: \[(.*)\])?"
    for path, members in re.findall(listing, (ROOT / "docs" / "api.md").read_text("utf-8")):
        found = pkgutil.resolve_name(path)
        names = getattr(found, "__all__", None) or re.findall(r"\w+", members)
        yield from filter(inspect.isroutine, [found, *(getattr(found, name) for name in names)])


def test_a_learner_shows_only_what_the_reference_lists():
    listing = r"::: \S+\.(\w+)\n    options:\n      members: \[(.*)\]"
    listed = dict(re.findall(listing, (ROOT / "docs" / "api.md").read_text("utf-8")))
    classifier = stochad.EStochAd()
    classifier.learn([1.0], "a")
    others = stochad.BanditEStochAd(), stochad.EStochAdRegressor(), stochad.Recommender()
    kernels = stochad.Hedge(2), stochad.Exp4(actions=2)
    for model in (classifier, classifier.freeze(), *others, *kernels):
        shown = {name for name in dir(model) if not name.startswith("_")}
        assert shown == set(listed[type(model).__name__].split(", "))


def test_every_public_call_documents_its_arguments_and_result():
    calls = list(public_calls())
    assert len(calls) > 90
    for call in calls:
        signature, text = inspect.signature(call), inspect.getdoc(call)
        for name in signature.parameters.keys() - {"self"}:
            assert re.search(rf"^ +\**{name}:", text, re.M), (call, name)
        assert "Returns:" in text or signature.return_annotation in (None, "None"), call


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
