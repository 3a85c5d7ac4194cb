"""The manual's examples run, with a small encoder standing in for BERT-base."""

import json
import re
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest
import yaml
from stable_baselines3 import PPO

from continual_re.scripts.cli import main
from continual_re.task_nets import DEFAULT_ENCODER, RelationExtractor
from continual_re.task_nets.extraction.tagger import DEFAULT_TAGGER

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def stand_in(tiny, tagger, tmp_path, monkeypatch):
    """A folder that has the default encoder's name is taken in its place."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny, DEFAULT_ENCODER)
    shutil.copytree(tagger, DEFAULT_TAGGER)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.stem != "tutorial"], ids=lambda p: p.name
)
def test_the_python_examples_run(page, capsys):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
        assert bool(capsys.readouterr().out) == ("print(" in block), block


def test_a_users_own_strategy_runs_in_train_and_in_the_benchmarks_table(monkeypatch):
    page = ROOT / "docs/strategies.md"
    Path("lwf.py").write_text(blocks(page, "python")[0].partition("\nenv = ")[0])
    monkeypatch.setattr(sys, "path", list(sys.path))
    train, benchmark = (line.split()[1:] for line in blocks(page, "sh")[0].splitlines())
    assert main([*train, "--episodes", "1"]) == 0
    results = json.loads(Path("runs/demo/results.json").read_text())
    assert results["settings"]["recipe"].items() >= {"strategy": "lwf:LwF", "epochs": 5}.items()
    assert main([*benchmark, "--corpora", "demo", "--runs", "1"]) == 0
    rows = Path("runs/lwf/demo-accuracy.csv").read_text().splitlines()
    assert {"lwf:LwF", "nearest-mean", "experience-replay"} < {row.split(",")[0] for row in rows}


def test_the_rl_zoo_config_makes_an_environment_and_an_agent():
    (config,) = blocks(ROOT / "docs/agents.md", "yaml")
    ((env_id, settings),) = yaml.safe_load(config).items()
    env = gym.make(env_id, **settings.pop("env_kwargs"))
    del settings["n_timesteps"], settings["normalize"]
    assert PPO(env=env, device="cpu", **settings).learn(1).num_timesteps == settings["n_steps"]
    assert env.unwrapped.recipe.strategy.steps == 20


def test_the_tutorial_goes_from_a_csv_to_a_second_batch(capsys):
    page = ROOT / "docs/tutorial.md"
    # A random encoder has no accuracy to keep.
    script = "".join(blocks(page, "sh")).replace("--max-drop 1", "--max-drop 100")
    for name, content in re.findall(r"^cat > (\S+) <<'END'\n(.*?)^END$", script, re.S | re.M):
        Path(name).write_text(content)
    answers = []
    for command, redirected in re.findall(r"^continual-re (.*?)( > \S+)?$", script, re.M):
        assert main(command.split()) == 0, command
        lines = capsys.readouterr().out.splitlines()
        answers += [json.loads(line) for line in lines if line[:1] == "{" and not redirected]
    assert [answer["id"] for answer in answers] == ["1", "2", "3"] * 2
    assert RelationExtractor.load("people").relations == ("born_in", "works_for")
    assert RelationExtractor.load("news").negative_class == "no_relation"
    exec("".join(blocks(page, "python")), {})
    assert RelationExtractor.load("people").relations == ("born_in", "works_for", "spouse")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
