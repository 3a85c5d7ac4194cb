"""The environment in which an agent builds one task network after another."""

import math
import multiprocessing
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from PIL import Image, ImageDraw

from ..corpora import DataError, Stream, load_demo, load_fewrel, load_files, load_tacred
from ..task_nets import (
    BLOCKS,
    DEFAULT_ENCODER,
    QUANTILES,
    Action,
    Encoder,
    FeatureCache,
    Knowledge,
    Learner,
    ModelError,
    Recipe,
    RelationExtractor,
    SettingError,
    get_recipe,
    load_encoder,
    observation_of,
    parse_actions,
    pick_device,
)
from .course import Course
from .rewards import Baseline

CORPORA = {"fewrel": load_fewrel, "tacred": load_tacred, "demo": load_demo}
# Runs differ by 1 in their seeds, and the members of one run's pool by this much.
POOL_STRIDE, POOL_SIZE = 1000, 3
Data = str | Path | Sequence[str | Path] | Stream


class ContinualREEnv(gymnasium.Env):
    """Continual relation extraction, with the task network's architecture as the action.

    `reset()` learns task 1. Each `step()` builds the next task network, trains it on that task
    and on what the recipe keeps of earlier ones, and scores it on validation rows.

    **Action**: `MultiDiscrete([6, 6, 6])`, an `Action` for the top, middle and bottom block.
    All are legal. `add` at the depth limit and `remove` without an added layer act as `reload`.

    **Observation**: `Box(-1, 1, (8,))`, the quantiles of Eq. 3's similarities between the coming
    task's relations and the known ones. Zeros after the last task.

    **Reward**: "gain" is 10 × (validation accuracy − the always-reload pass's), as fractions.
    "paper" is Eq. 4. With `cost_weight`, either one also pays for arithmetic saved.

    **End**: terminated after the last task, never truncated.

    **Info**: `task` (how many are learned), `similarities`, `validation_accuracy` (percent),
    `task_loss`, `arithmetic` (the training's multiply-adds), `architecture`, `training_seed` and,
    from `step()`, the `actions` that took effect.

    :param corpus: "fewrel", "tacred" or "demo". The registered ids set it.
    :param data: In its place, a file, a list of files with one task each, or a `Stream`.
    :param format: The files' layout. By default it is told from their content.
    :param run: The order of the tasks.
    :param split: Which rows are held out.
    :param recipe: "fast", "tuned", "paper" or a `Recipe`.
    :param encoder: A hub name, a folder or a loaded `Encoder`.
    :param trainable_layers: Overrides the recipe's.
    :param reward: Overrides the recipe's.
    :param training_seed: The first seed of the pool. By default `run`.
    :param seed_pool: How many training seeds episodes draw from. Each costs a reference pass.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    :param threads: PyTorch's threads. By default 1 in a subprocess, and otherwise left alone.
    :param cache: Where features are kept. By default in the user's cache folder.
    :param cost_weight: The reward for a step that does none of the always-reload pass's training
        arithmetic. It is earned, or paid, in proportion.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        corpus: str | None = None,
        data: Data | None = None,
        format: str | None = None,
        run: int = 0,
        split: int = 0,
        recipe: str | Recipe = "fast",
        encoder: str | Path | Encoder = DEFAULT_ENCODER,
        trainable_layers: int | None = None,
        reward: str | None = None,
        training_seed: int | None = None,
        seed_pool: int = POOL_SIZE,
        device: str = "auto",
        threads: int | None = None,
        render_mode: str | None = None,
        cache: FeatureCache | None = None,
        cost_weight: float = 0.0,
    ) -> None:
        self.recipe = get_recipe(recipe, trainable_layers=trainable_layers, reward=reward)
        if seed_pool < 1:
            raise SettingError(f"seed_pool must be at least 1, not {seed_pool}.")
        if not 0 <= cost_weight < math.inf:
            raise SettingError(f"cost_weight must be 0 or more, not {cost_weight}.")
        self.cost_weight = cost_weight
        self.seeds = training_seeds(run if training_seed is None else training_seed, seed_pool)
        worker = _worker_number()
        if threads or worker is not None:
            torch.set_num_threads(threads or 1)
        place = pick_device(device, worker or 0)

        stream = _stream(corpus, data, format, run, split)
        encoder = encoder if isinstance(encoder, Encoder) else load_encoder(encoder)
        learner = Learner(encoder, self.recipe, place, cache or FeatureCache())
        self.course = Course(stream, learner)
        self.episode_length = len(self.course) - 1
        self.action_space = spaces.MultiDiscrete([len(Action)] * len(BLOCKS))
        self.observation_space = spaces.Box(-1.0, 1.0, (QUANTILES,), np.float32)
        self.render_mode = render_mode

        self._baselines: dict[int, Baseline] = {}
        self._seed = self.seeds[0]
        self._knowledge = learner.start()
        self._finished: tuple[Knowledge, int] | None = None
        self._snapshot: dict[str, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options` may fix the episode's "training_seed", or "resume" from a `snapshot()`."""
        super().reset(seed=seed)
        options = options or {}
        if seed is not None:
            self._baselines = {k: each.restarted() for k, each in self._baselines.items()}
        if snapshot := options.get("resume"):
            self.np_random.bit_generator.state = snapshot["random"]
            self._baselines = {int(k): Baseline(**b) for k, b in snapshot["baselines"].items()}
        self._snapshot = {
            "random": self.np_random.bit_generator.state,
            "baselines": {str(k): asdict(baseline) for k, baseline in self._baselines.items()},
        }
        self._seed = int(options.get("training_seed", self.np_random.choice(self.seeds)))
        self._knowledge = self.course.first(self._seed)
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not 0 < self._knowledge.tasks < len(self.course):
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        actions = self._knowledge.network.funnel.effective(parse_actions(action))
        baseline = self._baseline()
        self._knowledge = self.course.learn(self._knowledge, actions, self._seed)
        observation, info = self._observe()
        info["actions"] = tuple(each.label for each in actions)
        outcome = info["task"] - 2, info["validation_accuracy"], info["arithmetic"]
        reward = baseline.reward(self.recipe.reward, *outcome, self.cost_weight)
        terminated = self._knowledge.tasks == len(self.course)
        if terminated:
            self._finished = self._knowledge, self._seed
        return observation, reward, terminated, False, info

    def action_masks(self) -> np.ndarray:
        """(18,), block by block: False where an action would only act as `reload`."""
        return np.array(self._knowledge.network.funnel.masks()).ravel()

    def render(self) -> Any:
        """The current architecture, as text, or as a picture of it for SB3's "rgb_array"."""
        text = self._knowledge.describe()
        if self.render_mode != "rgb_array":
            return text
        picture = Image.new("RGB", (480, 160), "white")
        ImageDraw.Draw(picture).text((10, 10), text, "black", font_size=18)
        return np.array(picture)

    def trained_model(self) -> RelationExtractor:
        """The model of the last finished episode. It outlives `reset()`."""
        if self._finished is None:
            raise ModelError("No episode has finished yet, so there is no trained model.")
        return self.course.model(*self._finished)

    def save_model(self, folder: str | Path) -> None:
        """Save `trained_model()`, for vectorized environments: call it through `env_method`."""
        self.trained_model().save(folder)

    def snapshot(self) -> dict[str, Any]:
        """What a new process needs, as JSON, to go on from the start of the current episode."""
        return self._snapshot

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        knowledge = self._knowledge
        over = knowledge.tasks == len(self.course)
        similarities = np.zeros(0, np.float32) if over else self.course.similarities(knowledge)
        return observation_of(similarities), {
            "task": knowledge.tasks,
            # A tuple, since Gymnasium's vector environments stack arrays, whose sizes may differ.
            "similarities": tuple(similarities.tolist()),
            "validation_accuracy": self.course.accuracy(knowledge, "validation"),
            "task_loss": knowledge.loss,
            "arithmetic": knowledge.arithmetic,
            "architecture": knowledge.describe(),
            "training_seed": self._seed,
        }

    def _baseline(self) -> Baseline:
        if self._seed not in self._baselines:
            knowledge, accuracies, arithmetic = self.course.first(self._seed), [], []
            while knowledge.tasks < len(self.course):
                knowledge = self.course.learn(knowledge, (Action.RELOAD,) * len(BLOCKS), self._seed)
                accuracies.append(cast(float, self.course.accuracy(knowledge, "validation")))
                arithmetic.append(knowledge.arithmetic)
            self._baselines[self._seed] = Baseline.of(accuracies, arithmetic)
        return self._baselines[self._seed]


def training_seeds(first: int, count: int = POOL_SIZE) -> list[int]:
    return [first + POOL_STRIDE * member for member in range(count)]


def _stream(
    corpus: str | None, data: Data | None, format: str | None, run: int, split: int
) -> Stream:
    if data is not None and corpus is None:
        stream = data if isinstance(data, Stream) else load_files(data, run, split, format)
    elif data is None and corpus in CORPORA:
        stream = CORPORA[corpus](run, split)
    else:
        raise SettingError("ContinualRE-v0 needs `data`, and the other environments take none.")
    if len(stream.tasks) < 2:
        raise DataError(
            f"{stream.name} makes only one task, so there is nothing to decide. Give several "
            "files, or one with at least four relations, or use `continual-re learn`."
        )
    if not any(task.validation for task in stream.tasks[:2]):
        raise DataError(
            f"{stream.name} has no validation rows in its first two tasks, so there is no reward. "
            "That takes a relation with at least 12 rows; `continual-re learn` takes fewer."
        )
    return stream


def _worker_number() -> int | None:
    """In a subprocess, a number that differs from its siblings'."""
    if multiprocessing.parent_process() is None:
        return None
    number = multiprocessing.current_process().name.rpartition("-")[2]
    return int(number) if number.isdigit() else os.getpid()
