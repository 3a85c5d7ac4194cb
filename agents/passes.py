"""One pass over a stream of tasks, under a fixed policy or an agent's greedy one."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm

from ..envs.course import Course, Split
from ..task_nets import BLOCKS, Action, Actions, Knowledge, observation_of, parse_actions
from ..task_nets.seeds import derive_seed

FIXED_POLICIES = ("reload", "fuse", "reset", "random")
# One of FIXED_POLICIES, three actions such as "fuse,reload,add", one of those for each task after
# the first, or an agent.
Policy = str | tuple[str, ...] | BaseAlgorithm


@dataclass
class Pass:
    """A pass so far. Accuracies are percentages after each task; actions start at task 2."""

    validation_accuracy: list[float | None] = field(default_factory=list)
    test_accuracy: list[float | None] = field(default_factory=list)
    actions: list[list[str]] = field(default_factory=list)
    observations: list[list[float]] = field(default_factory=list)


def greedy_actions(
    agent: BaseAlgorithm, observations: Sequence[Any], masks: Sequence[Sequence[bool]]
) -> Actions:
    """The agent's likeliest actions for the last of an episode's observations so far."""
    options = {"action_masks": np.ravel(masks)} if isinstance(agent, MaskablePPO) else {}
    action, state = np.zeros(0), None
    for observation in observations:
        observation = np.asarray(observation, np.float32)
        action, state = agent.predict(observation, state, deterministic=True, **options)
    if isinstance(agent.action_space, spaces.Discrete):
        return parse_actions(np.unravel_index(int(action), [len(Action)] * len(BLOCKS)))
    return parse_actions(action)


def run_pass(
    course: Course,
    policy: Policy,
    seed: int,
    start: tuple[Knowledge, Pass] | None = None,
    after_task: Callable[[Knowledge, Pass], object] = lambda knowledge, record: None,
    before_task: Callable[[Knowledge], Knowledge] = lambda knowledge: knowledge,
    splits: Sequence[Split] = ("validation", "test"),
) -> tuple[Knowledge, Pass]:
    """Learn every task, or those left after `start`. The policy never sees the scores.

    `before_task` may take something away from what is known, as an ablation does.
    """
    knowledge, record = start or (course.learner.start(), Pass())
    while knowledge.tasks < len(course):
        if knowledge.tasks == 0:
            knowledge = course.first(seed)
        else:
            funnel = knowledge.network.funnel
            if isinstance(policy, str | tuple):
                fixed = policy if isinstance(policy, str) else policy[knowledge.tasks - 1]
                actions = _fixed_actions(fixed, derive_seed("random", seed, knowledge.tasks))
            else:
                record.observations.append(observation_of(course.similarities(knowledge)).tolist())
                actions = greedy_actions(policy, record.observations, funnel.masks())
            record.actions.append([action.label for action in funnel.effective(actions)])
            knowledge = course.learn(before_task(knowledge), actions, seed)
        for split in splits:
            getattr(record, f"{split}_accuracy").append(course.accuracy(knowledge, split))
        after_task(knowledge, record)
    return knowledge, record


def _fixed_actions(policy: str, seed: int) -> Actions:
    if policy == "random":
        return tuple(random.Random(seed).choices(list(Action), k=len(BLOCKS)))
    return parse_actions(policy if "," in policy else [policy] * len(BLOCKS))
