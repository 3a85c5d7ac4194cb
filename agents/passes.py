"""One pass over a stream of tasks, under a fixed policy or an agent's greedy one."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm

from ..envs import Playthrough
from ..envs.wrappers import unflattened
from ..task_nets import BLOCKS, Action, Actions, SettingError, parse_actions
from ..task_nets.seeds import derive_seed

FIXED_POLICIES = ("reload", "fuse", "reset", "random")
# One of FIXED_POLICIES, three actions such as "fuse,reload,add", one of those for each task after
# the first, or an agent.
type Policy = str | tuple[str, ...] | BaseAlgorithm


def greedy_actor(agent: BaseAlgorithm, normalized: bool = False) -> Callable[[Any, Any], Any]:
    """For one episode: from each step's observations and masks, to the likeliest actions.

    Unless they are `normalized` already, observations pass through the agent's `VecNormalize`.
    """
    state, normalizer = None, None if normalized else agent.get_vec_normalize_env()

    def act(observations: Any, masks: Any) -> np.ndarray:
        nonlocal state
        observations = normalizer.normalize_obs(observations) if normalizer else observations
        options = {"action_masks": np.asarray(masks)} if isinstance(agent, MaskablePPO) else {}
        actions, state = agent.predict(observations, state, deterministic=True, **options)
        return actions

    return act


def greedy_actions(agent: BaseAlgorithm, observations: Sequence[Any], masks: Any) -> Actions:
    """The agent's likeliest actions for the last of an episode's observations so far."""
    if agent.observation_space.shape != np.shape(observations[-1]):
        raise SettingError("This agent was trained on other observations, such as a budget's.")
    act = greedy_actor(agent)
    *_, action = (act(np.asarray(each, np.float32), np.ravel(masks)) for each in observations)
    return parse_actions(action if action.ndim else unflattened(action))


def run_pass(
    playthrough: Playthrough,
    policy: Policy,
    after_task: Callable[[Playthrough], object] = lambda playthrough: None,
) -> Playthrough:
    """Learn every task that is left. The policy never sees test scores."""
    while not playthrough.over:
        task = playthrough.state.tasks
        if task == 0:
            playthrough.learn()
        elif isinstance(policy, str | tuple):
            playthrough.learn(fixed_actions(policy, playthrough.seed, task))
        else:
            playthrough.observe()
            seen = playthrough.record.observations
            playthrough.learn(greedy_actions(policy, seen, playthrough.masks()))
        after_task(playthrough)
    return playthrough


def fixed_actions(policy: str | tuple[str, ...], seed: int, task: int) -> Actions:
    """A fixed policy's, once so many tasks are learned."""
    policy = policy if isinstance(policy, str) else policy[task - 1]
    if policy == "random":
        return tuple(
            random.Random(derive_seed("random", seed, task)).choices(list(Action), k=len(BLOCKS))
        )
    return parse_actions(policy if "," in policy else [policy] * len(BLOCKS))
