"""How long a run will take on this machine, from a timed sample of its work."""

import time
from collections.abc import Callable
from dataclasses import replace

import torch

from ...envs import Scenario
from ...task_nets import get_recipe

SAMPLE_ROWS = 48


def seconds_of(work: Callable[[], object], device: torch.device) -> float:
    """The wall time of `work`, including what it leaves running on a GPU."""
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def pass_seconds(scenario: Scenario, seed: int) -> float:
    """One pass over the scenario, once the frozen layers' states are cached."""
    learner, start, tasks = scenario.learner, scenario.start, scenario.stream.tasks
    if not start.network.backbone.parameters():
        scenario.learn(start, None, seed)  # prepares the task, which later passes reuse
        return len(tasks) * seconds_of(lambda: scenario.learn(start, None, seed), learner.device)

    # Where the encoder trains, a whole task takes too long to be the sample.
    rows, settings = scenario.training_rows(0), learner.recipe.settings()
    sample = rows.take(range(0, len(rows), max(1, len(rows) // SAMPLE_ROWS)))
    size = settings.get("batch_size")
    plain = replace(
        learner, recipe=get_recipe(learner.recipe, strategy="fine-tuning", batch_size=size)
    )
    prepared = plain.prepare(start, sample)
    network = plain.learn(start, prepared, None, seed).network  # this also sets up kernels
    training = seconds_of(lambda: plain.learn(start, prepared, None, seed), learner.device)
    scoring = seconds_of(lambda: network.scores(sample.inputs), learner.device)

    seconds, known, held_out = 0.0, 0, 0
    for task in tasks:
        known, held_out = known + len(task.relations), held_out + len(task.validation + task.test)
        new = len(task.train) + scenario.refit * len(task.validation)
        seconds += training * learner.recipe.strategy.rows_trained(new, known)
        seconds += scoring * (new + held_out)
    return seconds / len(sample)


def duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds >= 5400 else f"{seconds / 60:.0f} minutes"
