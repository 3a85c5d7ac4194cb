"""From command-line options to an environment whose sentences are encoded."""

import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import gymnasium
from rich.progress import Progress
from stable_baselines3.common.vec_env import VecEnv

from ..agents import make_envs
from ..envs import ENV_IDS, ContinualREEnv, Scenario
from ..task_nets import SettingError
from .cluster import Cluster

# The order of tasks, and the first seed, that benchmarks search on. No reported run has them.
SEARCH_RUN = 100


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


def recipe_option(name: str | None, assignments: Sequence[str]) -> dict[str, Any]:
    """From --recipe and --set, the dict that an environment or `get_recipe` takes."""
    changes = assigned(assignments)
    allow_local_import(str(changes.get("strategy")))
    return changes | ({"name": name} if name else {})


def allow_local_import(strategy: str) -> None:
    """A strategy given as module:Class may lie in the current folder, as it may for `python`."""
    if ":" in strategy and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def make_env(env_id: str, **options: Any) -> ContinualREEnv:
    """The bare environment. Options that are None keep their defaults, but for `corpus`."""
    if env_id not in ENV_IDS:
        raise SettingError(f"--env must be one of {', '.join(ENV_IDS)}, not {env_id!r}.")
    return cast(ContinualREEnv, gymnasium.make(env_id, **_given(options)).unwrapped)


def vectorized(
    env: ContinualREEnv,
    env_id: str,
    options: dict[str, Any],
    algorithm: str,
    count: int,
    cluster: Cluster | None,
) -> ContinualREEnv | VecEnv:
    """`env` itself, or so many like it, from the id and `options` that it was made with."""
    options = ENV_IDS[env_id] | _given(options) | {"recipe": env.recipe}
    if cluster:
        return cluster.envs(algorithm, env.scenarios.source, count, **options | {"corpus": None})
    return make_envs(algorithm, env_id, count, **options) if count > 1 else env


def encode(scenario: Scenario, bars: Progress) -> None:
    """Fill the feature cache before any worker starts."""
    parts = [rows for t in scenario.stream.tasks for rows in (t.train, t.validation, t.test)]
    bar = bars.add_task("encoding sentences", total=sum(map(len, parts)))
    for rows in parts:
        scenario.learner.featurizer.read(rows, partial(bars.advance, bar))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None or name == "corpus"}
