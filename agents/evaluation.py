"""Scoring any policy on test rows and on runs that it was not trained on."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from ..envs import Pass
from ..envs.wrappers import CHOICES, unflattened
from .passes import Policy, fixed_actions, greedy_actor

HELD_OUT_RUNS = 5
# From the observations of one step, a row per environment, to their actions.
type Actor = Callable[[Any], Any]


def evaluate_agent(
    policy: Policy | Callable[[Any], Any],
    env: gymnasium.Env | VecEnv,
    runs: Iterable[int] | None = None,
    forward_transfer: bool = True,
) -> list[Pass]:
    """Play one episode of each run through `env`'s wrappers, and score test rows after each task.

    Normalizing wrappers stand still meanwhile. Test scores reach neither them nor the policy.

    :param policy: An SB3 agent, which acts greedily; a function from an observation to an action;
        or fixed actions such as "reload", "random" or "add,reload,protect".
    :param env: One of this package's environments, wrapped as in training, vectorized or not.
    :param runs: Task orders or, where streams are drawn, test streams. A run's number is also its
        training seed. By default the first five other than the environment's own.
    :param forward_transfer: It takes one more pass for each run.
    :return: Each run's accuracy matrix, forgetting and transfer.
    """
    envs = env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])
    if runs is None:
        own = envs.get_attr("run")
        runs = [run for run in range(HELD_OUT_RUNS + len(own)) if run not in own][:HELD_OUT_RUNS]
    runs, count, passes = [int(run) for run in runs], envs.num_envs, []
    with _normalizers_frozen(envs):
        for start in range(0, len(runs), count):
            wanted = runs[start : start + count]
            played = [*wanted, *wanted[-1:] * (count - len(wanted))]  # they step in lockstep
            envs.set_options([{"run": r, "training_seed": r, "evaluate": True} for r in played])
            observations, act = envs.reset(), _actor(policy, envs, played)
            for _ in range(envs.get_attr("episode_length")[0]):
                observations, *_ = envs.step(_in_space(np.asarray(act(observations)), envs))
            passes += envs.env_method("finished_pass", forward_transfer, indices=range(len(wanted)))
    return passes


def _actor(policy: Policy | Callable[[Any], Any], envs: VecEnv, runs: list[int]) -> Actor:
    """For one episode."""
    if isinstance(policy, BaseAlgorithm):
        act = greedy_actor(policy, normalized=unwrap_vec_normalize(envs) is not None)
        return lambda observations: act(observations, envs.env_method("action_masks"))
    if callable(policy):
        return lambda observations: [policy(each) for each in observations]
    steps = ([fixed_actions(policy, run, task) for run in runs] for task in itertools.count(1))
    return lambda observations: next(steps)


def _in_space(actions: np.ndarray, envs: VecEnv) -> np.ndarray:
    """A triple or its number for each environment, in the form that they take."""
    triples = unflattened(actions) if actions.ndim == 1 else actions
    if isinstance(envs.action_space, spaces.Discrete):
        return np.asarray(np.ravel_multi_index(tuple(triples.T), CHOICES))
    return triples


@contextmanager
def _normalizers_frozen(envs: VecEnv) -> Iterator[None]:
    """SB3's `VecNormalize`, and Gymnasium's `NormalizeObservation`."""
    with ExitStack() as undo:
        if normalizer := unwrap_vec_normalize(envs):
            undo.callback(setattr, normalizer, "training", normalizer.training)
            normalizer.training = False
        if envs.has_attr(switch := "update_running_mean"):
            undo.callback(envs.env_method, "set_wrapper_attr", switch, envs.get_attr(switch)[0])
            envs.env_method("set_wrapper_attr", switch, False)
        yield
