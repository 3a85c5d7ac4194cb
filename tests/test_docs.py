"""The manual's examples run, with a small encoder standing in for BERT-base."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from continual_re.task_nets import DEFAULT_ENCODER, RelationExtractor

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def stand_in(tiny, tmp_path, monkeypatch):
    """A folder that has the default encoder's name is taken in its place."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny, DEFAULT_ENCODER)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.stem != "tutorial"], ids=lambda p: p.name
)
def test_the_python_examples_run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    assert len(names) > 2


def test_the_tutorial_goes_from_a_csv_to_a_second_batch():
    page = ROOT / "docs/tutorial.md"
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # A random encoder has no accuracy to keep.
    script = "".join(blocks(page, "sh")).replace("--max-drop 1", "--max-drop 100")
    done = subprocess.run(["bash", "-ec", script], env=os.environ | path, capture_output=True)
    assert done.returncode == 0, done.stderr
    answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    assert [answer["id"] for answer in answers] == ["1", "2", "3"] * 2
    assert RelationExtractor.load("people").relations == ("born_in", "works_for")
    exec("".join(blocks(page, "python")), {})
    assert RelationExtractor.load("people").relations == ("born_in", "works_for", "spouse")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
