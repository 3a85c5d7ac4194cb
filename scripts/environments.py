"""From command-line options to an environment whose sentences are encoded."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import gymnasium
from rich.progress import Progress
from stable_baselines3.common.vec_env import VecEnv

from ..agents import make_envs
from ..envs import ENV_IDS, ContinualREEnv, Course
from ..task_nets import Recipe, SettingError, get_recipe
from .cluster import Cluster


def assigned(assignments: Sequence[str]) -> dict[str, Any]:
    """The NAME=VALUE pairs of --set. A value is JSON, or else a string."""
    changes = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        try:
            changes[key.replace("-", "_")] = json.loads(value)
        except ValueError:
            changes[key.replace("-", "_")] = value
    return changes


def recipe_from(name: str, assignments: Sequence[str], **changes: Any) -> Recipe:
    return get_recipe(name, **changes | assigned(assignments))


def make_env(env_id: str, **options: Any) -> ContinualREEnv:
    """The bare environment. Options that are None keep their defaults."""
    if env_id not in ENV_IDS:
        raise SettingError(f"--env must be one of {', '.join(ENV_IDS)}, not {env_id!r}.")
    given = {name: value for name, value in options.items() if value is not None}
    return cast(ContinualREEnv, gymnasium.make(env_id, **given).unwrapped)


def vectorized(
    env: ContinualREEnv,
    env_id: str,
    options: dict[str, Any],
    algorithm: str,
    count: int,
    cluster: Cluster | None,
) -> ContinualREEnv | VecEnv:
    """`env` itself, or so many like it, from the id and `options` that it was made with."""
    if cluster:
        return cluster.envs(algorithm, env.course, count, **options)
    return make_envs(algorithm, env_id, count, **options) if count > 1 else env


def encode(course: Course, bars: Progress) -> None:
    """Fill the feature cache before any worker starts."""
    tasks = course.stream.tasks
    total = sum(len(task.train) + len(task.validation) + len(task.test) for task in tasks)
    bar = bars.add_task("encoding sentences", total=total)
    for task in range(len(tasks)):
        for split in ("train", "validation", "test"):
            course.rows(task, split, partial(bars.advance, bar))
