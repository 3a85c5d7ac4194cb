import json
import subprocess
import sys
from typing import get_args

import pytest
import torch
from synthetic import FAST_OPTIONS

from continual_re.agents import ALGORITHMS, FIXED_POLICIES
from continual_re.corpora import FORMATS
from continual_re.scripts import commands
from continual_re.scripts.cli import main
from continual_re.task_nets import RECIPES, FeatureCache


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--algo", "x"], ["benchmark", "-h"]])
def test_help_and_usage_errors_do_not_import_torch(arguments):
    program = (
        "import atexit, sys; from continual_re.scripts.cli import main;"
        "atexit.register(lambda: print('torch' in sys.modules)); main(sys.argv[1:])"
    )
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert done.stdout.splitlines()[-1] == b"False"
    assert b"continual-re" in done.stdout + done.stderr


def test_the_options_offer_what_the_package_has():
    assert get_args(commands.Algorithm) == tuple(ALGORITHMS)
    assert get_args(commands.FixedPolicy) == FIXED_POLICIES
    assert get_args(commands.RecipeName) == tuple(RECIPES)
    assert get_args(commands.Format) == FORMATS


def test_cache_shows_and_clears_the_entries(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CONTINUAL_RE_CACHE", str(tmp_path))
    FeatureCache().fetch("00", lambda: {"x": torch.ones(3)})
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    shown, cleared = capsys.readouterr().out.splitlines()
    assert "1 entries" in shown
    assert "0 entries" in cleared


def test_the_agents_benchmark_plays_every_algorithm_and_reuses_its_runs(tiny, tmp_path):
    command = ["benchmark", "agents", "--encoder", tiny, *FAST_OPTIONS, "steps=1", "--seeds", "1"]
    command += ["--episodes", "10", "--out", str(tmp_path)]
    assert main(command) == 0
    rewards = json.loads((tmp_path / "agents.json").read_text())["rewards"]
    assert {name: len(runs[0]) for name, runs in rewards.items()} == dict.fromkeys(
        ["random", *ALGORITHMS], 10
    )
    assert main(command) == 0
    assert len(list(tmp_path.glob("a3c-0/tensorboard/*"))) == 1
    assert (tmp_path / "agents.png").read_bytes().startswith(b"\x89PNG")
    assert main([*command, "--episodes", "11"]) == 1


def test_the_speed_benchmark_reports_both_sides(tiny, tmp_path):
    options = ["--env", "ContinualRE-Demo-v0", "--sentences", "8", "--batches", "1"]
    assert main(["benchmark", "speed", "--encoder", tiny, *options, "--out", str(tmp_path)]) == 0
    rates = json.loads((tmp_path / "speed.json").read_text())["sentences_per_second"]
    assert {"encoding, peer in float32", "training under paper"} <= rates.keys()
    assert all(pair.keys() == {"ours", "peer"} for pair in rates.values())
