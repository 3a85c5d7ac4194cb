"""A run's folder: which one, whether it may be used, and the settings that it was begun with."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ...agents import FIXED_POLICIES
from ...task_nets import SettingError
from ...task_nets.models import folder as model_folder
from ..outputs import held, is_unused, write_json
from .options import Train

RUN_FILE = "run.json"
RESULTS_FILE = "results.json"
CURVE_FILE = "reward.png"
OUTPUTS = ("model", "passes", "tensorboard", "agent.zip", RESULTS_FILE, CURVE_FILE)
DEFAULT_ENV = "ContinualRE-Demo-v0"
# The demo's episodes are short, and under a budget there is more to learn.
DEFAULT_EPISODES = 60
MORE_EPISODES = {DEFAULT_ENV: 100, "ContinualRE-FewRel-Budget-v0": 800}
# What may differ between a run and its resumption.
FREE = ("out", "resume", "overwrite", "episodes", "device", "ray")


def resolve(given: Train) -> tuple[Path, Train]:
    """The run's folder and its full settings. Nothing is written."""
    if given.resume and given.overwrite:
        raise SettingError("Give --resume or --overwrite, not both.")
    if given.data and given.env not in (None, "ContinualRE-v0"):
        raise SettingError("Give --env or --data, not both.")
    for name in ("episodes", "n_envs"):
        if (value := getattr(given, name)) is not None and value < 1:
            raise SettingError(f"--{name.replace('_', '-')} must be at least 1, not {value}.")
    if given.ray is not None and given.algo in FIXED_POLICIES:
        raise SettingError(f"--ray runs a search's environments, and {given.algo} makes no search.")
    if given.seed is not None and not 0 <= given.seed < 2**31:
        raise SettingError(f"--seed must be from 0 to {2**31 - 1}, not {given.seed}.")
    given = replace(given, data=tuple(path.resolve() for path in given.data))
    if given.encoder and Path(given.encoder).is_dir():
        given = replace(given, encoder=str(Path(given.encoder).resolve()))
    env = given.env or ("ContinualRE-v0" if given.data else DEFAULT_ENV)
    more = MORE_EPISODES if given.recipe in (None, "search", "budget") else {}
    settings = replace(
        given,
        env=env,
        episodes=given.episodes or more.get(env, DEFAULT_EPISODES),
        seed=given.run if given.seed is None else given.seed,
    )
    folder = given.out or _default_folder(settings)
    if given.resume and (folder / RUN_FILE).exists():
        return folder, _resumed(folder, given)
    if given.resume and given.out is None:
        raise SettingError(f"There is no run to resume in {folder}. Name its folder with --out.")
    _check_free(folder, given.overwrite)
    return folder, settings


@contextmanager
def claim(folder: Path, settings: Train, inputs: dict[str, str]) -> Iterator[None]:
    """Hold the folder for this run. `inputs` are fingerprints that a resumption must match."""
    with held(folder):
        if settings.resume and (folder / RUN_FILE).exists():
            for name, value in _stored(folder)["inputs"].items():
                if inputs[name] != value:
                    raise SettingError(f"The {name} has changed since the run in {folder} began.")
            _check_model_untouched(folder)
        else:
            _check_free(folder, settings.overwrite)
            _check_model_untouched(folder)
            for path in (folder / name for name in OUTPUTS):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        write_json(folder / RUN_FILE, {"settings": asdict(settings), "inputs": inputs})
        yield


def _default_folder(settings: Train) -> Path:
    """The first free one of runs/demo, runs/demo-2 and so on, or the last used one."""
    corpus = "-".join(str(settings.env).lower().split("-")[1:-1])
    name = settings.data[0].stem if settings.data else corpus
    name += "" if settings.algo == "a3c" else f"-{settings.algo}"
    last = free = Path("runs", name)
    number = 1
    while free.exists():
        number += 1
        last, free = free, Path("runs", f"{name}-{number}")
    return last if settings.resume or settings.overwrite else free


def _check_free(folder: Path, overwrite: bool) -> None:
    if (folder / RUN_FILE).exists():
        _stored(folder)
        if not overwrite:
            raise SettingError(
                f"{folder} holds an earlier run. Add --resume or --overwrite, or change --out."
            )
    elif not is_unused(folder, RUN_FILE):
        raise SettingError(f"{folder} is not empty and is not a run. Choose another --out.")


def _check_model_untouched(folder: Path) -> None:
    model, results = folder / "model", folder / RESULTS_FILE
    if results.exists() and model_folder.holds_model(model):
        if json.loads(results.read_bytes())["model_id"] != model_folder.current_id(model):
            raise SettingError(
                f"{model} has changed since the run built it. Move it elsewhere first."
            )
        # Whatever is built from here on is the run's own.
        results.unlink()


def _stored(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / RUN_FILE).read_bytes())
        return {"settings": dict(stored["settings"]), "inputs": dict(stored["inputs"])}
    except (KeyError, TypeError, ValueError):
        raise SettingError(f"{folder / RUN_FILE} is damaged or not continual-re's.") from None


def _resumed(folder: Path, given: Train) -> Train:
    fields = _stored(folder)["settings"]
    fields |= {"data": tuple(map(Path, fields["data"])), "set": tuple(fields["set"])}
    stored, defaults = Train(**fields), Train()
    for name in (name for name in asdict(stored) if name not in FREE):
        if getattr(given, name) not in (getattr(defaults, name), getattr(stored, name)):
            raise SettingError(
                f"The run in {folder} has {name}={getattr(stored, name)}, and cannot be resumed "
                f"with {getattr(given, name)}."
            )
    free = {name: getattr(given, name) for name in FREE}
    return replace(stored, **free | {"episodes": given.episodes or stored.episodes})
