"""The passes of `benchmark continual`. Each is described by a `Job`, and can run anywhere."""

import random
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch.nn import functional

from ....agents import greedy_actions, load_agent, run_pass
from ....agents.checkpoint import AGENT_FILE
from ....agents.passes import Policy
from ....corpora import Stream
from ....corpora.streams.stream import task_of
from ....envs import Playthrough, Scenario
from ....envs.scenario import Split
from ....task_nets import (
    BLOCKS,
    Action,
    Encoder,
    FeatureCache,
    Learner,
    Recipe,
    get_recipe,
    pick_device,
)

Variant = Literal["", "shuffled", "fresh classifier", "joint"]
# What the JSON of a finished job holds: see `_played`.
type Result = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """A `policy` is as `run_pass` takes it, but an agent is the bytes of its file.

    `memory` replaces the recipe's points or sentences per relation, and `strategy` its strategy.
    """

    corpus: str
    run: int
    seed: int
    policy: str | tuple[str, ...] | bytes
    split: Split = "test"
    variant: Variant = ""
    memory: int | None = None
    strategy: str = ""
    last_only: bool = False


@dataclass
class Player:
    """Plays jobs. It keeps the last scenario, so like jobs should follow one another."""

    streams: dict[tuple[str, int], Stream]
    encoder: Encoder
    recipe: Recipe
    device: str
    cache: FeatureCache
    _last: dict[Any, Scenario] = field(default_factory=dict, init=False)

    def __call__(self, job: Job) -> Result:
        scenario, policy = self.scenario(job), job.policy
        if not isinstance(policy, bytes):
            return _played(scenario, job, policy)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, AGENT_FILE).write_bytes(policy)
            agent = load_agent(folder)
        result = _played(scenario, job, agent)
        if job.variant == "shuffled":
            return _played(scenario, job, _misinformed(agent, result["observations"], job.seed))
        return result

    def scenario(self, job: Job) -> Scenario:
        stream, joint = self.streams[job.corpus, job.run], job.variant == "joint"
        recipe = recipe_of(job, self.recipe)
        key = (job.corpus, job.run, job.split, joint, recipe)
        if key not in self._last:
            if joint:
                whole = task_of((task.train, task.validation, task.test) for task in stream.tasks)
                stream = replace(stream, tasks=(whole,))
            scenario = Scenario(
                stream, Learner.of(self.encoder, recipe, pick_device(self.device), self.cache)
            )
            self._last = {key: scenario.final if job.split == "test" else scenario}
        return self._last[key]


def memory_setting(recipe: Recipe) -> str | None:
    """The setting that says how much is kept per relation."""
    return next(
        (name for name in ("centroids", "support", "exemplars") if name in recipe.settings()), None
    )


def recipe_of(job: Job, recipe: Recipe) -> Recipe:
    if job.strategy:
        return get_recipe(recipe, strategy=job.strategy)
    if job.memory is None:
        return recipe
    settings = recipe.settings()
    scale = job.memory / settings[str(memory_setting(recipe))]
    names = settings.keys() & {"centroids", "support", "exemplars", "directions"}
    return get_recipe(recipe, **{name: max(1, round(scale * settings[name])) for name in names})


def _misinformed(agent: BaseAlgorithm, observations: list[Any], seed: int) -> tuple[str, ...]:
    """What the agent does if it is shown each task's observation at another task."""
    shown = random.Random(seed).sample(observations, len(observations))
    masks = [[True] * len(Action)] * len(BLOCKS)
    return tuple(
        ",".join(action.label for action in greedy_actions(agent, shown[: step + 1], masks))
        for step in range(len(shown))
    )


def _played(scenario: Scenario, job: Job, policy: Policy) -> Result:
    """The `Pass`'s scores and, per task, `accuracy` on the job's split, `depths` and `macs`.

    From task 2: an agent's `observations`. `seconds` is what the pass takes on a new scenario
    whose sentences are encoded.
    """

    scored: list[Split] = [job.split]

    def after_task(played: Playthrough) -> None:
        if played.state.tasks == len(scenario) - 1:
            played.splits = scored
        if job.variant == "fresh classifier" and not played.over:
            network = played.state.network
            network = replace(network, classifier=network.classifier.kept([]))
            played.state = replace(played.state, network=network)

    start = time.perf_counter() - scenario.preparation_seconds  # as if this pass had done that too
    splits = [] if job.last_only and len(scenario) > 1 else scored
    played = run_pass(Playthrough(scenario, job.seed, splits=splits), policy, after_task)
    record, state, learner = played.record, played.state, scenario.learner
    result = record.scores() | {
        "accuracy": [a for a in getattr(record, f"{job.split}_accuracy") if a is not None],
        "depths": record.depths,
        "macs": record.macs,
        "observations": record.observations,
        "seconds": time.perf_counter() - start,
    }
    if job.split == "test" and not job.variant:
        tasks = [n for n, task in enumerate(scenario.stream.tasks) for _ in task.relations]
        places = functional.normalize(learner.recipe.strategy.positions(learner.featurizer, state))
        closeness = (places @ places.T).fill_diagonal_(-1).amax(dim=1).tolist()
        accuracies = _means(*scenario.marks(state, "test"))
        result["relations"] = list(zip(tasks, closeness, accuracies, strict=True))
    return result


def _means(right: torch.Tensor, groups: torch.Tensor) -> list[float]:
    return (100 * torch.bincount(groups, right.float()) / torch.bincount(groups)).tolist()
