"""How long a run will take on this machine, from a timed sample of its work."""

import time
from collections.abc import Callable

import torch

from ..envs import Course
from ..task_nets.sentence_training import train_on_rows

SAMPLE_BATCHES = 3


def seconds_of(work: Callable[[], object], device: torch.device) -> float:
    """The wall time of `work`, including what it leaves running on a GPU."""
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def pass_seconds(course: Course, seed: int) -> float:
    """One pass over the course, once the frozen layers' states are cached."""
    learner, tasks = course.learner, course.stream.tasks
    recipe, device = learner.recipe, learner.device
    rows = course.training_rows(0)
    if recipe.memory == "statistics":
        course.first(seed)  # prepares the lesson, which later passes reuse
        return len(tasks) * seconds_of(lambda: course.learn(learner.start(), None, seed), device)

    stride = max(1, len(rows) // (SAMPLE_BATCHES * recipe.batch_size))
    sample = rows.take(range(0, len(rows), stride))
    generator = torch.Generator(device).manual_seed(0)
    network = learner.start().network.built(None, 1, generator)
    labels = torch.zeros(len(sample), dtype=torch.long)

    def train() -> None:
        train_on_rows(network, sample.inputs, labels, 1, recipe, generator)

    train()  # the first call also sets up kernels
    training = seconds_of(train, device) / len(sample)
    scoring = seconds_of(lambda: network.scores(sample.inputs), device) / len(sample)

    seconds, known, held_out = 0.0, set(), 0
    for task in tasks:
        known.update(task.relations)
        held_out += len(task.validation) + len(task.test)
        new = len(task.train) + course.refit * len(task.validation)
        replayed = len(known) * recipe.exemplars * (4 if recipe.augment else 1)
        seconds += training * (new * recipe.epochs + replayed * recipe.replay_epochs)
        seconds += scoring * (new + held_out)
    return seconds


def duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds >= 5400 else f"{seconds / 60:.0f} minutes"
