"""The passes of `benchmark continual`. Each is described by a `Trial`, and can run anywhere."""

import random
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch.nn import functional

from ..agents import Pass, greedy_actions, load_agent, run_pass
from ..agents.checkpoint import AGENT_FILE
from ..agents.passes import Policy
from ..corpora import Stream
from ..corpora.stream import task_of
from ..envs import Course
from ..task_nets import (
    BLOCKS,
    Action,
    Encoder,
    FeatureCache,
    Knowledge,
    Learner,
    Recipe,
    pick_device,
)
from ..task_nets.exemplars import Exemplars

Variant = Literal["", "shuffled", "fresh classifier", "naive", "joint"]
# What the JSON of a finished trial holds: see `_played`.
Result = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """A `policy` is as `run_pass` takes it, but an agent is the bytes of its file.

    `memory` replaces the recipe's 10 centroids or sentences per relation.
    """

    corpus: str
    run: int
    seed: int
    policy: str | tuple[str, ...] | bytes
    split: Literal["validation", "test"] = "test"
    variant: Variant = ""
    memory: int | None = None
    last_only: bool = False


@dataclass
class Bench:
    """Plays trials. It keeps the last course, so like trials should follow one another."""

    streams: dict[tuple[str, int], Stream]
    encoder: Encoder
    recipe: Recipe
    device: str
    cache: FeatureCache
    _last: dict[Any, Course] = field(default_factory=dict, init=False)

    def __call__(self, trial: Trial) -> Result:
        course, policy = self.course(trial), trial.policy
        if not isinstance(policy, bytes):
            return _played(course, trial, policy)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, AGENT_FILE).write_bytes(policy)
            agent = load_agent(folder)
        result = _played(course, trial, agent)
        if trial.variant == "shuffled":
            return _played(course, trial, _misinformed(agent, result["observations"], trial.seed))
        return result

    def course(self, trial: Trial) -> Course:
        stream, joint = self.streams[trial.corpus, trial.run], trial.variant == "joint"
        recipe = recipe_of(trial, self.recipe)
        key = (trial.corpus, trial.run, trial.split, joint, recipe)
        if key not in self._last:
            if joint:
                whole = task_of((task.train, task.validation, task.test) for task in stream.tasks)
                stream = replace(stream, tasks=(whole,))
            course = Course(
                stream, Learner(self.encoder, recipe, pick_device(self.device), self.cache)
            )
            self._last = {key: course.final() if trial.split == "test" else course}
        return self._last[key]


def recipe_of(trial: Trial, recipe: Recipe) -> Recipe:
    if trial.variant == "naive" and recipe.memory == "statistics":
        rate = recipe.tuning_rate if recipe.tunes else 1e-3
        plain = {"epochs": 1, "replay_epochs": 1, "batch_size": 32, "learning_rate": rate}
        return replace(recipe, memory="sentences", **plain)
    if trial.memory is not None:
        directions = round(recipe.directions * trial.memory / recipe.centroids)
        sizes = {"centroids": trial.memory, "exemplars": trial.memory, "directions": directions}
        return replace(recipe, **sizes)
    return recipe


def _misinformed(agent: BaseAlgorithm, observations: list[Any], seed: int) -> tuple[str, ...]:
    """What the agent does if it is shown each task's observation at another task."""
    shown = random.Random(seed).sample(observations, len(observations))
    masks = [[True] * len(Action)] * len(BLOCKS)
    return tuple(
        ",".join(action.label for action in greedy_actions(agent, shown[: step + 1], masks))
        for step in range(len(shown))
    )


def _without_classifier(knowledge: Knowledge) -> Knowledge:
    classifier = knowledge.network.classifier.kept([])
    return replace(knowledge, network=replace(knowledge.network, classifier=classifier))


_BEFORE_EACH_TASK: dict[Variant, Callable[[Knowledge], Knowledge]] = {
    "fresh classifier": _without_classifier,
    "naive": lambda knowledge: replace(knowledge, memory=Exemplars()),
}


def _played(course: Course, trial: Trial, policy: Policy) -> Result:
    """Per task: `accuracy`, `by_task` (on each task so far), `depths` and `arithmetic`.

    From task 2: `actions` and an agent's `observations`. `seconds` is what the pass takes on a
    new course whose sentences are encoded.
    """
    result: Result = {"accuracy": [], "by_task": [], "depths": [], "arithmetic": []}
    tasks = [number for number, task in enumerate(course.stream.tasks) for _ in task.relations]

    def after_task(knowledge: Knowledge, record: Pass) -> None:
        if knowledge.tasks == len(course) or not trial.last_only:
            right, labels = course.marks(knowledge, trial.split)
            result["accuracy"].append(100 * int(right.sum()) / len(right))
            result["by_task"].append(_means(right, torch.tensor(tasks)[labels]))
        result["depths"].append([block.depth for block in knowledge.network.funnel.blocks])
        result["arithmetic"].append(knowledge.arithmetic)

    start = time.perf_counter() - course.preparation_seconds  # as if this pass had done that too
    before_task = _BEFORE_EACH_TASK.get(trial.variant, lambda knowledge: knowledge)
    knowledge, record = run_pass(course, policy, trial.seed, None, after_task, before_task, ())
    result["seconds"] = time.perf_counter() - start
    result |= {"actions": record.actions, "observations": record.observations}
    if trial.split == "test" and not trial.variant:
        # Beside closed-form scores, the funnel's output need not tell easy relations apart.
        teacher = knowledge.network.teacher
        prototypes = teacher.means if teacher else course.learner.prototypes(knowledge)
        prototypes = functional.normalize(prototypes)
        closeness = (prototypes @ prototypes.T).fill_diagonal_(-1).amax(dim=1).tolist()
        accuracies = _means(*course.marks(knowledge, "test"))
        result["relations"] = list(zip(tasks, closeness, accuracies, strict=True))
    return result


def _means(right: torch.Tensor, groups: torch.Tensor) -> list[float]:
    return (100 * torch.bincount(groups, right.float()) / torch.bincount(groups)).tolist()
