"""`continual-re benchmark updates`: teaching a saved model, as an engineer would."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from ...agents import run_pass
from ...corpora import Example, Task, by_relation, hold_out, is_negative, read_examples
from ...envs import Playthrough, Scenario
from ...task_nets import Learner, RelationExtractor, SettingError, TrainingError
from ...task_nets.models.extractor import evaluation_of
from ..cli import PROGRAM
from ..environments import encode, make_env
from ..outputs import write_examples, write_json
from ..terminal import progress_bars, show_table
from ..train.estimate import seconds_of
from .options import Updates
from .parts import parts_in
from .scores import trust

SHOTS, DRAWS, BATCHES = 5, 3, 4


def updates(settings: Updates) -> None:
    if settings.only_batches and not settings.batches:
        raise SettingError("--only-batches goes with --batches.")
    options = {"encoder": settings.encoder, "recipe": settings.recipe, "device": settings.device}
    scenario = make_env(settings.env, **options).scenario
    rows = list(read_examples(settings.batches)) if settings.batches else []
    figures: dict[str, float] = {}
    with parts_in(
        settings.out, asdict(settings) | {"out": None, "only_batches": None, "parts": None}
    ) as parts:
        if rows:
            figures |= parts.get("batches", partial(_in_batches, scenario.learner, rows))
        if not settings.only_batches:
            with progress_bars() as bars:
                encode(scenario, bars)
            measures = {"one-row-first": _one_row_first, "five-rows": _five_rows, "scores": trust}
            measures["processes"] = partial(_in_processes, recipe=settings.recipe)
            for name in settings.parts:
                figures |= parts.get(name, partial(measures[name], scenario))
    write_json(settings.out / "updates.json", figures)
    show_table("Updates", ("figure", "value"), [(k, f"{v:.2f}") for k, v in figures.items()])


def _new_model(learner: Learner) -> RelationExtractor:
    """Unlike a user's, it reads through the feature cache."""
    return RelationExtractor.from_state(learner, learner.start(), seed=0)


def _one_row_first(scenario: Scenario) -> dict[str, float]:
    model, tasks = _new_model(scenario.learner), scenario.stream.tasks
    model.learn(tasks[0].train[:1])
    for task in tasks:
        model.learn(task.train)
    played = Playthrough(scenario, seed=0, splits=["test"])
    record = run_pass(played, scenario.learner.recipe.actions).record
    scored = [scenario.rows(task, "test") for task in range(len(scenario))]
    right = sum(model.state.count_right(rows) for rows in scored)
    return {
        "accuracy of the environment's pass": float(record.test_accuracy[-1] or 0),
        "accuracy after a first batch of one row": 100 * right / sum(map(len, scored)),
    }


def _five_rows(scenario: Scenario) -> dict[str, float]:
    """Each relation of the last task, added alone to a model of all earlier tasks."""
    learner, last = scenario.learner, len(scenario) - 1
    state = scenario.start
    while state.tasks < last:
        state = scenario.learn(state, None, 0)
    old = [scenario.rows(task, "test") for task in range(last)]
    new, total = scenario.rows(last, "test"), sum(map(len, old))
    before = sum(map(state.count_right, old))
    recalls, losses = [], []
    for name, examples in by_relation(scenario.stream.tasks[last].train).items():
        own = new.take(new.groups()[name])
        for draw in range(DRAWS):
            model = RelationExtractor.from_state(learner, state, seed=0)
            model.learn(examples[draw * SHOTS : (draw + 1) * SHOTS])
            recalls.append(100 * model.state.count_right(own) / len(own))
            losses.append(100 * (before - sum(map(model.state.count_right, old))) / total)
    return {
        "recall of a five-row relation": fmean(recalls),
        "points that the old relations lose to it": fmean(losses),
    }


def _in_processes(scenario: Scenario, recipe: str) -> dict[str, float]:
    """One `learn` command per task, each given only that task's file. Then time a small update."""
    learner, tasks = scenario.learner, scenario.stream.tasks
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "model"), Path(scratch, "task.jsonl")
        for number, task in enumerate(tasks):
            write_examples(file, task.train)
            new = ["--new", "--encoder", learner.encoder.name, "--recipe", recipe]
            new = new if number == 0 else []
            command = ["learn", str(folder), str(file), "--device", str(learner.device), *new]
            if subprocess.run([*PROGRAM, *command]).returncode:
                raise TrainingError(f"`continual-re learn` failed on task {number + 1}.")
        load = partial(RelationExtractor.load, folder, str(learner.device))
        timings = [_timed_update(load(), tasks[-1]) for _ in range(DRAWS)]
        accuracy = scenario.accuracies(load().state, "test")[-1]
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
    return adding, seconds_of(
        lambda: model.learner.featurizer.read(sentences), model.learner.device
    )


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
        result = evaluation_of(learner.featurizer.read(test), model.state, model.scoring)
        figures[f"macro-F1 in {name}"] = result.macro_f1
        figures[f"calibration error in {name}, in points"] = result.calibration_error
    return figures
