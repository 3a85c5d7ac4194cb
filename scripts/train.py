"""`continual-re train`: search with an agent, then build the model with the best policy."""

import math
import shutil
import time
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from rich.progress import Progress
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from ..agents import FIXED_POLICIES, Pass, episodes_of
from ..agents.passes import Policy
from ..envs import ContinualREEnv, Course
from ..task_nets import DEFAULT_ENCODER, Knowledge, RelationExtractor, model_folder
from . import run_folder
from .cluster import connected
from .commands import Train
from .environments import encode, make_env, recipe_from, vectorized
from .estimate import duration, pass_seconds
from .outputs import write_json
from .resumable_pass import resumable_pass
from .search import search, tensorboard
from .terminal import progress_bars, say, show_table

PACKAGES = (
    "continual-re",
    "torch",
    "transformers",
    "gymnasium",
    "stable-baselines3",
    "sb3-contrib",
)
ESTIMATE_FROM_SECONDS = 600


@dataclass(frozen=True)
class Outcome:
    """The policy that built the model, and the scores of every policy tried."""

    policy: str
    model: RelationExtractor
    passes: dict[str, Pass]


def train(given: Train) -> None:
    started = time.monotonic()
    folder, settings = run_folder.resolve(given)
    env_id, episodes, seed = str(settings.env), int(settings.episodes or 0), int(settings.seed or 0)
    recipe = recipe_from(settings.recipe, settings.set, trainable_layers=settings.trainable_layers)
    options = {
        "data": list(settings.data) or None,
        "format": settings.format,
        "run": settings.run,
        "split": settings.split,
        "recipe": recipe,
        "encoder": settings.encoder or DEFAULT_ENCODER,
        "training_seed": seed,
        "device": settings.device,
        "cost_weight": settings.cost_weight,
    }
    env = make_env(env_id, **options)
    course, learner = env.course, env.course.learner
    inputs = {"data": course.stream.fingerprint, "encoder": learner.encoder.digest}
    full_settings = asdict(settings) | {
        "recipe": asdict(recipe),
        "encoder": learner.encoder.name,
        "encoder_revision": learner.encoder.revision,
        "device": str(learner.device),
        "precision": learner.featurizer.precision,
    }

    with (
        connected(settings.ray, settings.device) as cluster,
        run_folder.claim(folder, settings, inputs),
        tensorboard(folder, full_settings) as logger,
    ):
        say(f"Writing to {folder}. Curves: tensorboard --logdir {folder.parent}")
        with progress_bars() as bars:
            encode(course, bars)
            _announce(env, settings, episodes, seed)
            if settings.algo in FIXED_POLICIES:
                agent = None
                outcome = _one_pass(course.final(), settings.algo, seed, folder / "passes", bars)
            else:
                envs = vectorized(env, env_id, options, settings.algo, settings.n_envs, cluster)
                agent = search(settings.algo, envs, episodes, folder, logger, bars, seed=seed)
                outcome = _best_of(course, settings.algo, agent, seed, folder / "passes", bars)

        outcome.model.save(folder / "model")
        results = _results(outcome, settings.algo, agent) | {
            "settings": full_settings,
            "versions": {name: version(name) for name in PACKAGES},
            "data_fingerprint": inputs["data"],
            "model_id": model_folder.current_id(folder / "model"),
            "seconds": round(time.monotonic() - started, 1),
        }
        write_json(folder / run_folder.RESULTS_FILE, results)
        shutil.rmtree(folder / "passes", ignore_errors=True)
        _log(outcome.passes[outcome.policy], logger)
    _report(outcome, settings.algo, results["episode_rewards"])
    say(f"Wrote {folder / 'model'} and {folder / run_folder.RESULTS_FILE}.")


def _announce(env: ContinualREEnv, settings: Train, episodes: int, seed: int) -> None:
    course, passes = env.course.final(), 1
    if settings.algo not in FIXED_POLICIES:
        course, rounds = env.course, math.ceil(episodes / settings.n_envs)
        # Workers share a CPU's cores, so only GPUs or a cluster save time.
        sharing = 1 if settings.ray or course.learner.device.type != "cpu" else settings.n_envs
        passes = (rounds + min(rounds, len(env.seeds))) * sharing + 1 + len(FIXED_POLICIES)
    each = pass_seconds(course, seed)
    total = each * passes + len(course) * course.preparation_seconds  # only task 1's so far
    if total >= ESTIMATE_FROM_SECONDS:
        detail = f" ({passes} passes of {duration(each)})" if passes > 1 and each >= 120 else ""
        say(f"Estimate for the whole run on this hardware: {duration(total)}{detail}.")


def _one_pass(course: Course, policy: str, seed: int, folder: Path, bars: Progress) -> Outcome:
    knowledge, record = resumable_pass(course, policy, seed, folder / policy, bars)
    return Outcome(policy, course.model(knowledge, seed), {policy: record})


def _best_of(
    course: Course, name: str, agent: BaseAlgorithm, seed: int, folder: Path, bars: Progress
) -> Outcome:
    """The greedy agent, unless a fixed policy validates better after the last task."""
    policies: dict[str, Policy] = {name: agent, **{fixed: fixed for fixed in FIXED_POLICIES}}

    def run(course: Course, policy: str) -> tuple[Knowledge, Pass]:
        # A longer search gives another agent, whose passes must start afresh.
        steps = agent.num_timesteps if policy == name else 0
        place = folder / f"{policy}-{steps}-{'final' if course.refit else 'search'}"
        return resumable_pass(course, policies[policy], seed, place, bars)

    knowledge, record = run(course, name)
    best, passes = name, {name: record}
    for policy in FIXED_POLICIES:
        candidate, passes[policy] = run(course, policy)
        if _last_validation(passes[policy]) > _last_validation(passes[best]):
            best, knowledge = policy, candidate

    model = course.model(knowledge, seed)
    if (final := course.final()) is not course:
        for record in passes.values():
            record.test_accuracy = [None] * len(course)  # they were trained on fewer rows
        for policy in dict.fromkeys([name, best]):
            knowledge, record = run(final, policy)
            record.validation_accuracy = passes[policy].validation_accuracy
            passes[policy] = record
        # The final pass has no held-out rows of its own to be calibrated on.
        calibration, model = model.calibration, final.model(knowledge, seed)
        model.calibration = calibration
    return Outcome(best, model, passes)


def _last_validation(record: Pass) -> float:
    return cast(float, record.validation_accuracy[-1])


def _results(outcome: Outcome, algo: str, agent: BaseAlgorithm | None) -> dict[str, Any]:
    fields = ("test_accuracy", "validation_accuracy", "actions")
    scores = {
        policy: {field: getattr(record, field) for field in fields}
        for policy, record in outcome.passes.items()
    }
    return {
        "policy": outcome.policy,
        **scores[outcome.policy],
        "agent_test_accuracy": scores[algo]["test_accuracy"] if agent else None,
        "policies": scores,
        "episode_rewards": [episode.reward for episode in episodes_of(agent)] if agent else [],
    }


def _log(record: Pass, logger: Logger) -> None:
    for split in ("validation", "test"):
        for task, accuracy in enumerate(getattr(record, f"{split}_accuracy"), start=1):
            if accuracy is not None:
                logger.record(f"final_by_task/{split}_accuracy", accuracy)
                logger.dump(step=task)


def _report(outcome: Outcome, algo: str, rewards: list[float]) -> None:
    record = outcome.passes[outcome.policy]
    actions = ["", *map(", ".join, record.actions)]
    columns = (record.validation_accuracy, record.test_accuracy, actions)
    show_table(
        f"Accuracy on all relations seen, under {outcome.policy}",
        ("task", "validation", "test", "actions (top, middle, bottom)"),
        [(task, *row) for task, row in enumerate(zip(*columns, strict=True), start=1)],
    )
    if not rewards:
        return
    show_table(
        "Each policy after the last task",
        ("policy", "validation", "test"),
        [
            (name, p.validation_accuracy[-1], p.test_accuracy[-1])
            for name, p in outcome.passes.items()
        ],
    )
    if count := min(10, len(rewards) // 2):
        first, last = fmean(rewards[:count]), fmean(rewards[-count:])
        say(f"Mean reward: {first:+.3f} in the first {count} episodes, {last:+.3f} in the last.")
    if outcome.policy != algo:
        say(f"The fixed policy {outcome.policy} validated better than {algo}, and built the model.")
