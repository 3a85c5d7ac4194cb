"""From the options of `gym.make` to a recipe and a stream."""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..corpora import CORPORA, DataError, Stream, load_files
from ..corpora.streams.uneven import Side
from ..task_nets import Recipe, RecipeLike, SettingError, get_recipe

type Data = str | Path | Sequence[str | Path] | Stream


def recipe_for(given: RecipeLike | None, corpus: str | None, streams: Side | None) -> RecipeLike:
    """With the default's name filled in, and with `search` as this corpus has it."""
    if isinstance(given, Recipe):
        return given
    settings: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"name": given}
    settings["name"] = settings.get("name") or ("budget" if streams else "search")
    if settings["name"] == "search" and corpus in CORPORA:
        settings["name"] = get_recipe("search", **CORPORA[corpus].search)
    return settings


def stream_for(
    corpus: str | None, data: Data | None, format: str | None, run: int, split: int
) -> Stream:
    if data is not None and corpus is None:
        stream = data if isinstance(data, Stream) else load_files(data, run, split, format)
    elif data is None and corpus in CORPORA:
        stream = CORPORA[corpus].load(run, split)
    else:
        raise SettingError("ContinualRE-v0 needs `data`, and the other environments take none.")
    if len(stream.tasks) < 2:
        raise DataError(
            f"{stream.name} makes only one task, so there is nothing to decide. Give several "
            "files, or one with at least four relations, or use `continual-re learn`."
        )
    if not any(task.validation for task in stream.tasks[:2]):
        raise DataError(
            f"{stream.name} has no validation rows in its first two tasks, so there is no reward. "
            "That takes a relation with at least 12 rows; `continual-re learn` takes fewer."
        )
    return stream


def worker_number() -> int | None:
    """In a subprocess, a number that differs from its siblings'."""
    if multiprocessing.parent_process() is None:
        return None
    number = multiprocessing.current_process().name.rpartition("-")[2]
    return int(number) if number.isdigit() else os.getpid()
