"""A run's folder: which one, whether it may be used, and the settings that it was begun with."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ...agents import FIXED_POLICIES, episodes_of, load_agent
from ...agents.checkpoint import AGENT_FILE
from ...envs import ENV_IDS
from ...task_nets import DEFAULT_ENCODER, SettingError
from ..environments import assigned
from ..outputs import held, is_unused, write_json
from . import run_files
from .options import Train
from .run_files import RESULTS_FILE, RUN_FILE, SUCCESSOR

DEFAULT_ENV = "ContinualRE-Demo-v0"
# The demo's episodes are short, and under a budget there is more to learn.
DEFAULT_EPISODES = 60
MORE_EPISODES = {DEFAULT_ENV: 100, "ContinualRE-FewRel-Budget-v0": 800}
# What may differ between a run and its resumption.
FREE = ("out", "resume", "overwrite", "episodes", "device", "ray", "typed")
READING = ("format", "encoding", "columns", "negative")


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
        return folder, _resumed(_latest(folder), given)
    if not given.data and (idle := [name for name in READING if getattr(given, name)]):
        raise SettingError(f"--{idle[0]} is about --data files, and there are none.")
    if given.resume and given.out is None:
        raise SettingError(f"There is no run to resume in {folder}. Name its folder with --out.")
    _check_free(folder, given.overwrite)
    return folder, settings


def stored_form(settings: Train) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name != "typed"}


@contextmanager
def claim(folder: Path, settings: Train, inputs: dict[str, str]) -> Iterator[Path | None]:
    """Hold the folder for this run. `inputs` are fingerprints that a resumption must match.

    Yields where to work, which is aside if there is a run to keep whole meanwhile. None says that
    the run had finished, and has now been moved into place.
    """
    with held(folder):
        earlier, successor = (folder / RUN_FILE).exists(), folder / SUCCESSOR
        resumes = earlier and settings.resume
        if resumes:
            stored = _stored(_latest(folder))
            for name, value in stored["inputs"].items():
                if inputs[name] != value:
                    raise SettingError(f"The {name} has changed since the run in {folder} began.")
            done = stored["settings"]["episodes"] == settings.episodes
        else:
            _check_free(folder, settings.overwrite)
            done = False
        run_files.check_untouched(folder)
        if (successor / RESULTS_FILE).exists():
            run_files.install(folder)
            if done:
                yield None
                return
        work = _latest(folder)
        if not resumes or work == folder:
            run_files.discard(successor)
            aside = (folder / RESULTS_FILE).exists() if resumes else earlier
            work = successor if aside else folder
            work.mkdir(exist_ok=True)
            if resumes and aside:
                run_files.continue_aside(folder)
        write_json(work / RUN_FILE, {"settings": stored_form(settings), "inputs": inputs})
        yield work


def _latest(folder: Path) -> Path:
    """Where the run lies that was begun last."""
    return folder / SUCCESSOR if (folder / SUCCESSOR / RUN_FILE).exists() else folder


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


def _stored(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / RUN_FILE).read_bytes())
        return {"settings": dict(stored["settings"]), "inputs": dict(stored["inputs"])}
    except KeyError, TypeError, ValueError:
        raise SettingError(f"{folder / RUN_FILE} is damaged or not continual-re's.") from None


def _resumed(folder: Path, given: Train) -> Train:
    fields = _stored(folder)["settings"]
    fields |= {name: tuple(each) for name, each in fields.items() if isinstance(each, list)}
    stored = replace(Train(**fields), data=tuple(map(Path, fields["data"])))
    for name in (name for name in asdict(stored) if name in given.typed and name not in FREE):
        value = getattr(given, name)
        if _meaning(name, value, stored) != _meaning(name, getattr(stored, name), stored):
            raise SettingError(
                f"The run in {folder} has {name}={_meaning(name, getattr(stored, name), stored)}, "
                f"and cannot be resumed with {_meaning(name, value, stored)}."
            )
    episodes = given.episodes or stored.episodes or 0
    if episodes < (stored.episodes or 0) and (folder / AGENT_FILE).exists():
        played = len(episodes_of(load_agent(folder)))
        if episodes < played:
            raise SettingError(
                f"The run in {folder} has played {played} episodes, and cannot be resumed with "
                f"{episodes}."
            )
    return replace(stored, **{name: getattr(given, name) for name in FREE} | {"episodes": episodes})


def _meaning(name: str, value: Any, run: Train) -> Any:
    """An option's value, such that two ways to say the same compare equal."""
    if name in ("set", "columns"):
        return assigned(value)
    if name == "data":
        return list(map(str, value))
    if name == "recipe":
        return value or default_recipe(str(run.env))
    return value or DEFAULT_ENCODER if name == "encoder" else value


def default_recipe(env_id: str) -> str:
    return "budget" if ENV_IDS.get(env_id, {}).get("streams") else "search"
