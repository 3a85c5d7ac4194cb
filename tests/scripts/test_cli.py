import subprocess
import sys
from typing import get_args

import pytest
import torch

from continual_re.agents import ALGORITHMS, FIXED_POLICIES
from continual_re.corpora import FORMATS
from continual_re.scripts import choices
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
    assert get_args(choices.Algorithm) == tuple(ALGORITHMS)
    assert get_args(choices.FixedPolicy) == FIXED_POLICIES
    assert get_args(choices.RecipeName) == tuple(RECIPES)
    assert get_args(choices.Format) == FORMATS


def test_cache_shows_and_clears_the_entries(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CONTINUAL_RE_CACHE", str(tmp_path))
    FeatureCache().fetch("00", lambda: {"x": torch.ones(3)})
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    shown, cleared = capsys.readouterr().out.splitlines()
    assert "1 entries" in shown
    assert "0 entries" in cleared
