"""`continual-re benchmark updates`: teaching a saved model, as an engineer would."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from ..agents import run_pass
from ..corpora import Example, Task, by_relation, hold_out, is_negative, read_examples
from ..envs import Course
from ..task_nets import Learner, RelationExtractor, SettingError, TrainingError
from ..task_nets.extractor import evaluation_of
from .commands import Updates
from .environments import encode, make_env
from .estimate import seconds_of
from .outputs import write_examples, write_json
from .parts import parts_in
from .terminal import progress_bars, show_table

SHOTS, DRAWS, BATCHES = 5, 3, 4


def updates(settings: Updates) -> None:
    if settings.only_batches and not settings.batches:
        raise SettingError("--only-batches goes with --batches.")
    options = {"encoder": settings.encoder, "recipe": settings.recipe, "device": settings.device}
    course = make_env(settings.env, **options).course
    rows = list(read_examples(settings.batches)) if settings.batches else []
    figures: dict[str, float] = {}
    with parts_in(settings.out, asdict(settings) | {"out": None, "only_batches": None}) as parts:
        if rows:
            figures |= parts.get("batches", partial(_in_batches, course.learner, rows))
        if not settings.only_batches:
            with progress_bars() as bars:
                encode(course, bars)
            figures |= parts.get("one row first", partial(_one_row_first, course))
            figures |= parts.get("five rows", partial(_five_rows, course))
            figures |= parts.get("processes", partial(_in_processes, course))
    write_json(settings.out / "updates.json", figures)
    show_table("Updates", ("figure", "value"), [(k, f"{v:.2f}") for k, v in figures.items()])


def _new_model(learner: Learner) -> RelationExtractor:
    """Unlike a user's, it reads through the feature cache."""
    return RelationExtractor.from_knowledge(learner, learner.start(), seed=0)


def _one_row_first(course: Course) -> dict[str, float]:
    model, tasks = _new_model(course.learner), course.stream.tasks
    model.learn(tasks[0].train[:1])
    for task in tasks:
        model.learn(task.train)
    _, record = run_pass(course, course.learner.recipe.actions, seed=0)
    scored = [course.rows(task, "test") for task in range(len(course))]
    right = sum(model.knowledge.count_right(rows) for rows in scored)
    return {
        "accuracy of the environment's pass": float(record.test_accuracy[-1] or 0),
        "accuracy after a first batch of one row": 100 * right / sum(map(len, scored)),
    }


def _five_rows(course: Course) -> dict[str, float]:
    """Each relation of the last task, added alone to a model of all earlier tasks."""
    learner, last = course.learner, len(course) - 1
    knowledge = course.first(0)
    while knowledge.tasks < last:
        knowledge = course.learn(knowledge, None, 0)
    old = [course.rows(task, "test") for task in range(last)]
    new, total = course.rows(last, "test"), sum(map(len, old))
    before = sum(map(knowledge.count_right, old))
    recalls, losses = [], []
    for name, examples in by_relation(course.stream.tasks[last].train).items():
        own = new.take(new.groups()[name])
        for draw in range(DRAWS):
            model = RelationExtractor.from_knowledge(learner, knowledge, seed=0)
            model.learn(examples[draw * SHOTS : (draw + 1) * SHOTS])
            recalls.append(100 * model.knowledge.count_right(own) / len(own))
            losses.append(100 * (before - sum(map(model.knowledge.count_right, old))) / total)
    return {
        "recall of a five-row relation": fmean(recalls),
        "points that the old relations lose to it": fmean(losses),
    }


def _in_processes(course: Course) -> dict[str, float]:
    """One `learn` command per task, each given only that task's file. Then time a small update."""
    learner, tasks = course.learner, course.stream.tasks
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "model"), Path(scratch, "task.jsonl")
        for number, task in enumerate(tasks):
            write_examples(file, task.train)
            new = ["--new", "--encoder", learner.encoder.name, "--recipe", learner.recipe.name]
            new = new if number == 0 else []
            command = ["learn", str(folder), str(file), "--device", str(learner.device), *new]
            if subprocess.run([sys.executable, "-m", __package__ or "", *command]).returncode:
                raise TrainingError(f"`continual-re learn` failed on task {number + 1}.")
        load = partial(RelationExtractor.load, folder, str(learner.device))
        timings = [_timed_update(load(), tasks[-1]) for _ in range(DRAWS)]
        accuracy = course.accuracy(load().knowledge, "test")
    return {
        "accuracy after one learn command per task": float(accuracy or 0),
        "seconds to add five rows to that model": median(t[0] for t in timings),
        "seconds to encode 100 sentences": median(t[1] for t in timings),
    }


def _timed_update(model: RelationExtractor, task: Task) -> tuple[float, float]:
    sentences = (task.validation + task.train)[:: max(1, len(task.train) // 100)][:100]
    rows = [Example(e.text, e.head, e.tail, "a new relation") for e in task.validation[:SHOTS]]
    model.predict(rows)  # loaded, as in a service that has answered before
    adding = seconds_of(lambda: model.learn(rows), model.learner.device)
    return adding, seconds_of(lambda: model.learner.read(sentences), model.learner.device)


def _in_batches(learner: Learner, examples: Sequence[Example]) -> dict[str, float]:
    """A fifth of the rows are test rows. Every batch has a share of the negative class."""
    train, test = hold_out(examples, 0.2, seed=0)
    groups = by_relation(train)
    positive = [rows for name, rows in groups.items() if not is_negative(name)]
    negative = [row for row in train if is_negative(row.relation)]
    batches = [
        [*(row for rows in positive[batch::BATCHES] for row in rows), *negative[batch::BATCHES]]
        for batch in range(BATCHES)
    ]
    figures: dict[str, Any] = {}
    for name, schedule in (("one batch", [train]), ("four batches", batches)):
        model = _new_model(learner)
        for batch in schedule:
            model.learn(batch)
        result = evaluation_of(learner.read(test), model.knowledge, model.calibration)
        figures[f"macro-F1 in {name}"] = result.macro_f1
        figures[f"calibration error in {name}, in points"] = result.calibration_error
    return figures
