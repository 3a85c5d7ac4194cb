"""The files that a run makes, and how they take an earlier run's place. No others are deleted.

A run's results are put together in `SUCCESSOR`, where `RESULTS_FILE` comes last and says that they
are whole. `install` then copies them, so after a kill it can simply be called again.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from ...agents.checkpoint import AGENT_FILE
from ...task_nets import ModelError, SettingError
from ...task_nets.files import PARTIAL, write_atomically
from ...task_nets.models import folder as model_folder

RUN_FILE, RESULTS_FILE, CURVE_FILE = "run.json", "results.json", "reward.png"
MODEL, PASSES, SUCCESSOR = "model", "passes", ".successor"
_TENSORS = f"tensors-{'[0-9a-f]' * 32}.safetensors"
_EVENTS = "tensorboard/events.out.tfevents.*[0-9]"
# In the order of copying: a model's manifest follows its tensors.
_OUTPUTS = (
    f"{MODEL}/{_TENSORS}",
    f"{MODEL}/{model_folder.MANIFEST}",
    AGENT_FILE,
    CURVE_FILE,
    _EVENTS,
)


def checksums(*folders: Path) -> dict[str, str]:
    """Of the outputs that a user might write over. A model has its id."""
    paths = (path for each in folders for path in _found(each, [AGENT_FILE, CURVE_FILE]))
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def check_untouched(folder: Path) -> None:
    """Refuse a folder in which something that a run would replace is no longer a run's work."""
    own, coming = _results(folder), _results(folder / SUCCESSOR)
    changed = [
        name
        for name, checksum in checksums(folder).items()
        if "checksums" in own
        and checksum not in (each.get("checksums", {}).get(name) for each in (own, coming))
    ]
    if model_folder.holds_model(folder / MODEL):
        built = model_folder.current_id(folder / MODEL) in (
            own.get("model_id"),
            coming.get("model_id"),
        )
        # An update that was undone can still be brought back.
        if not built or _json(folder / MODEL / model_folder.MANIFEST)["previous"]:
            changed.insert(0, MODEL)
    if changed:
        raise SettingError(
            f"{folder / changed[0]} has changed since the run built it. Move it elsewhere first"
            + (", and --resume then puts the finished run in its place." if coming else ".")
        )


def fresh_model_folder(folder: Path) -> Path:
    """Where the successor's model goes. A run that was killed may have left one there."""
    model = folder / SUCCESSOR / MODEL
    _delete(_found(model, [model_folder.MANIFEST, _TENSORS], partial=True))
    return model


def continue_aside(folder: Path) -> None:
    """Give the successor the finished run's agent and curves, to go on from."""
    _copy(folder, folder / SUCCESSOR, [AGENT_FILE, _EVENTS])


def install(folder: Path) -> None:
    """Put the successor's files in place. `model/` holds a whole model at every moment."""
    successor, model = folder / SUCCESSOR, folder / MODEL
    with model_folder.locked(model) if model_folder.holds_model(model) else nullcontext():
        check_untouched(folder)  # the run may have taken hours
        copied = _copy(successor, folder, _OUTPUTS)
        if (successor / RUN_FILE).exists():  # otherwise this very run made the others
            _delete(set(_found(folder, _OUTPUTS)) - copied)
        _copy(successor, folder, [RUN_FILE, RESULTS_FILE])
    _delete_passes(folder)
    discard(successor)


def discard(successor: Path) -> None:
    _delete(_found(successor, [RUN_FILE, RESULTS_FILE]))
    names = [*_OUTPUTS, RUN_FILE, RESULTS_FILE, f"{MODEL}/{model_folder.LOCK}"]
    _delete(_found(successor, names, partial=True))
    _delete_passes(successor)
    _prune([successor / MODEL, successor / "tensorboard", successor])


def _delete_passes(folder: Path) -> None:
    for each in folder.glob(f"{PASSES}/*/"):
        with suppress(ModelError):
            # Models have a method, and the state of a pass has none.
            if not (model_folder.holds_model(each) and model_folder.method_of(each)):
                names = [model_folder.MANIFEST, _TENSORS, model_folder.LOCK]
                _delete(_found(each, names, partial=True))
                _prune([each])
    _prune([folder / PASSES])


def _found(folder: Path, patterns: Iterable[str], partial: bool = False) -> list[Path]:
    ends = ("", PARTIAL) if partial else ("",)
    paths = (path for each in patterns for end in ends for path in folder.glob(each + end))
    return [path for path in paths if path.is_file()]


def _copy(source: Path, target: Path, patterns: Iterable[str]) -> set[Path]:
    copies = {path: target / path.relative_to(source) for path in _found(source, patterns)}
    for path, copy in copies.items():
        copy.parent.mkdir(exist_ok=True)
        write_atomically(copy, path.read_bytes())
    return set(copies.values())


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink()


def _prune(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # it is missing, or holds something of the user's
            folder.rmdir()


def _results(folder: Path) -> dict[str, Any]:
    return _json(folder / RESULTS_FILE) if (folder / RESULTS_FILE).exists() else {}


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except TypeError, ValueError:
        raise SettingError(f"{path} is damaged or not continual-re's. Move it first.") from None
