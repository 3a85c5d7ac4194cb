"""`continual-re benchmark scale`: how `learn` and `predict` grow, to ten times the usual size."""

import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from ...corpora import Example, Stream, by_relation
from ...task_nets import RelationExtractor, SettingError, TrainingError
from ..cli import PROGRAM
from ..environments import make_env
from ..outputs import write_examples, write_json
from ..terminal import show_table
from ..train.estimate import seconds_of
from .parts import parts_in
from .speed.options import Scale


def scale(settings: Scale) -> None:
    if settings.factor < 2 or settings.rows < 1:
        raise SettingError("--factor must be at least 2, and --rows at least 1.")
    scenario = make_env(
        settings.env, recipe="fast", encoder=settings.encoder, device=settings.device
    ).scenario
    learner, stream, usual = (
        scenario.learner.without_cache(),
        scenario.stream,
        settings.out / "model",
    )
    model = RelationExtractor.from_state(learner, learner.start(), 0)
    examples = [example for task in stream.tasks for example in task.train]
    with parts_in(settings.out, asdict(settings) | {"out": None}) as parts:
        learning = parts.get("learn", partial(_learning, model, stream, settings.factor, usual))
        predicting = [
            parts.get(f"predict {n}", partial(_predicting, usual, examples, n, settings.device))
            for n in (1, settings.rows, settings.rows * settings.factor)
        ]
    write_json(settings.out / "scale.json", {"learn": learning, "predict": predicting})
    for title, rows in (("One learn, in Python", learning), ("The predict command", predicting)):
        show_table(title, list(rows[0]), [list(row.values()) for row in rows])


def _learning(
    model: RelationExtractor, stream: Stream, factor: int, usual: Path
) -> list[dict[str, Any]]:
    """Goes over the tasks `factor` times, each time with other rows under new names.

    The model of the first time is saved as `usual`.
    """
    figures = []
    for turn in range(factor):
        seconds = []
        for task in stream.tasks:
            groups = by_relation(task.train).items()
            rows = [replace(e, relation=f"{n} {turn}") for n, g in groups for e in g[turn::factor]]
            seconds.append(seconds_of(partial(model.learn, rows), model.learner.device))
        figures.append({"relations": len(model.relations), "seconds": median(seconds[-3:])})
        if turn == 0:
            model.save(usual)
    return figures


def _predicting(model: Path, examples: list[Example], rows: int, device: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rows.jsonl")
        write_examples(file, islice(cycle(examples), rows))
        command = [*PROGRAM, "predict", model, file]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--device", device], stdout=subprocess.DEVNULL) as process:
            peak = peak_megabytes(process)
        if process.returncode:
            raise TrainingError(f"`continual-re predict` failed on {rows} rows.")
    return {"rows": rows, "seconds": time.perf_counter() - start, "peak MB": peak}


def peak_megabytes(process: subprocess.Popen[bytes]) -> int:
    """Sampled until the process ends."""
    peak, watched = 0, psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss)
        time.sleep(0.05)
    return round(peak / 1e6)
