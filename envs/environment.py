"""The environment in which an agent builds one task network after another."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from PIL import Image, ImageDraw

from ..corpora import Stream
from ..corpora.streams.uneven import Side
from ..task_nets import (
    BLOCKS,
    DEFAULT_ENCODER,
    QUANTILES,
    Action,
    Encoder,
    FeatureCache,
    Learner,
    ModelError,
    RecipeLike,
    RelationExtractor,
    SettingError,
    get_recipe,
    load_encoder,
    parse_actions,
    pick_device,
)
from ..task_nets.seeds import derive_seed
from ..task_nets.settings import WEIGHT, one_of, require, whole
from .options import Data, recipe_for, stream_for, worker_number
from .playthrough import CONTEXT, Playthrough
from .record import Pass
from .rewards import Reference, Reward, RewardFunction
from .scenario import Scenario
from .scenarios import DrawnStreams, TaskOrders

# Runs differ by 1 in their seeds, and one run's reference passes by this much.
POOL_STRIDE, POOL_SIZE = 1000, 3
RESET_OPTIONS = ("run", "training_seed", "evaluate", "resume")


class ContinualREEnv(gymnasium.Env):
    """Continual relation extraction, with the task network's architecture as the action.

    `reset()` learns task 1. Each `step()` builds the next task network, trains it on that task
    and on what the recipe keeps of earlier ones, and scores it on validation rows.

    **Action**: `MultiDiscrete([6, 6, 6])`, an `Action` for the top, middle and bottom block.
    All are legal. `add` at the depth limit and `remove` without an added layer act as `reload`.
    What the budget cannot pay for acts as `protect`.

    **Observation**: `Box(-1, 1, (8,))`, the quantiles of Eq. 3's similarities between the coming
    task's relations and the known ones. With a budget, the 7 numbers of `CONTEXT` follow. Zeros
    after the last task.

    **Reward**: "gain" is 10 × (validation accuracy − always reloading's), as fractions. "margin"
    has the nearest class mean's in its place, and "paper" is Eq. 4. With `cost_weight`, any reward
    also pays for training saved.

    **End**: terminated after the last task, never truncated.

    **Info**: `task` (how many are learned), `similarities`, `validation_accuracy` (percent),
    `task_loss`, `arithmetic` (the training's multiply-adds), `architecture`, `run`,
    `training_seed`, with a budget `budget_left` and, from `step()`, the `actions` that took effect.

    :param corpus: "fewrel", "tacred" or "demo". The registered ids set it.
    :param data: In its place, a file, a list of files with one task each, or a `Stream`.
    :param format: The files' layout. By default it is told from their content.
    :param run: The order of the tasks.
    :param split: Which rows are held out.
    :param recipe: A name, a `Recipe` or a dict of settings. By default "search", or with
        `streams`, "budget".
    :param encoder: A hub name, a folder or a loaded `Encoder`.
    :param trainable_layers: Overrides the recipe's.
    :param reward: Overrides the recipe's. It may be a function of a step's `info`.
    :param training_seed: Each episode trains with a new seed, which follows from this one and
        the environment's generator. By default `run`.
    :param seed_pool: How many always-reload passes the reward's reference is the mean of.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    :param threads: PyTorch's threads. By default 1 in a subprocess, and otherwise left alone.
    :param cache: Where features are kept. By default in the user's cache folder.
    :param cost_weight: The reward for a step that does none of the always-reload pass's
        multiply-adds. It is earned, or paid, in proportion.
    :param budget: The share of always reloading's training that an episode may spend.
    :param streams: "train" or "test": each reset draws a new stream of uneven tasks from that set.
    :param eval_episodes: Above 0, the same so many episodes repeat, and Eq. 4's history stands
        still. So a policy always gets the same mean reward.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        corpus: str | None = None,
        data: Data | None = None,
        format: str | None = None,
        run: int = 0,
        split: int = 0,
        recipe: RecipeLike | None = None,
        encoder: str | Path | Encoder = DEFAULT_ENCODER,
        trainable_layers: int | None = None,
        reward: str | RewardFunction | None = None,
        training_seed: int | None = None,
        seed_pool: int = POOL_SIZE,
        device: str = "auto",
        threads: int | None = None,
        render_mode: str | None = None,
        cache: FeatureCache | None = None,
        cost_weight: float = 0.0,
        budget: float | None = None,
        streams: Side | None = None,
        eval_episodes: int = 0,
    ) -> None:
        self.recipe = get_recipe(
            recipe_for(recipe, corpus, streams),
            trainable_layers=trainable_layers,
            reward=None if callable(reward) else reward,
        )
        require("seed_pool", seed_pool, whole(1))
        require("eval_episodes", eval_episodes, whole(0))
        require("budget", budget or 0, WEIGHT)
        require("streams", streams, one_of(None, *get_args(Side)))
        self.run, self.budget, self.eval_episodes = run, budget, eval_episodes
        self.streams: Side | None = streams
        self.training_seed = run if training_seed is None else training_seed
        seeds = training_seeds(self.training_seed, seed_pool)
        self.reward = Reward(reward or self.recipe.reward, cost_weight, seeds)
        worker = worker_number()
        if threads or worker is not None:
            torch.set_num_threads(threads or 1)
        place = pick_device(device, worker or 0)

        def load(order: int) -> Stream:
            return stream if order == run else stream_for(corpus, data, format, order, split)

        stream = stream_for(corpus, data, format, run, split)
        encoder = encoder if isinstance(encoder, Encoder) else load_encoder(encoder)
        learner = Learner.of(encoder, self.recipe, place, cache or FeatureCache())
        self.scenarios = (
            DrawnStreams(stream, streams, learner) if streams else TaskOrders(load, run, learner)
        )
        self.episode_length = len(self.scenarios) - 1
        self.action_space = spaces.MultiDiscrete([len(Action)] * len(BLOCKS))
        size = QUANTILES + len(CONTEXT) * (budget is not None)
        self.observation_space = spaces.Box(-1.0, 1.0, (size,), np.float32)
        self.render_mode = render_mode

        self._references: dict[str, Reference] = {}
        self._episodes = 0
        self._current: Playthrough | None = None
        self._finished: Playthrough | None = None
        self._snapshot: dict[str, Any] = {}

    @property
    def scenario(self) -> Scenario:
        """That of its own `run`. Of drawn streams, the test stream of that number."""
        return self.scenarios.of(self.run, "test")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With `streams`, the `seed` is also the number of the stream.

        `options` hold for this episode. They may fix its "run" or its "training_seed", have it
        "evaluate" test rows for `finished_pass()`, or "resume" from a `snapshot()`.
        """
        super().reset(seed=seed)
        options = options or {}
        if unknown := options.keys() - RESET_OPTIONS:
            raise SettingError(
                f"reset() has no option {min(unknown)!r}. It has {', '.join(RESET_OPTIONS)}."
            )
        if seed is not None:
            self._references = {k: each.restarted() for k, each in self._references.items()}
            self._episodes = 0
        if snapshot := options.get("resume"):
            self.np_random.bit_generator.state, seed = snapshot["random"], snapshot.get("seed")
            self._references = {
                k: Reference(**r) for k, r in snapshot.get("references", {}).items()
            }
        self._snapshot = {
            "random": self.np_random.bit_generator.state,
            "seed": seed,
            "references": {k: asdict(reference) for k, reference in self._references.items()},
        }
        run, training_seed = self._drawn(seed)
        self._run, self._evaluates = options.get("run", run), bool(options.get("evaluate"))
        training_seed = options.get("training_seed", training_seed)
        require("run", self._run, whole(0))
        require("training_seed", training_seed, whole(0))
        self._run = int(self._run)
        side: Side | None = "test" if self._evaluates else self.streams
        self._key = f"{side} {self._run}" if self.streams else str(self._run)
        if self.streams:  # a drawn stream hardly ever comes again
            self._references = {k: r for k, r in self._references.items() if k == self._key}
        splits = ("validation", "test") if self._evaluates else ("validation",)
        scenario = self.scenarios.of(self._run, side)
        self._current = Playthrough(scenario, int(training_seed), self.budget, splits)
        self._current.learn()
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        current, actions = self._playthrough, parse_actions(action)
        if current.over:
            raise gymnasium.error.ResetNeeded("The episode is over. Call reset().")
        if self._key not in self._references:
            self._references[self._key] = self.reward.reference(current.scenario)
        reference = self._references[self._key]
        current.learn(actions)
        observation, info = self._observe()
        info["actions"] = tuple(current.record.actions[-1])
        repeats = self._evaluates or self.eval_episodes
        reward = self.reward(reference.restarted() if repeats else reference, info)
        if current.over:
            self._finished, self._episodes = current, self._episodes + 1
        return observation, reward, current.over, False, info

    def action_masks(self) -> np.ndarray:
        """(18,), block by block: False where an action would only act as another."""
        return self._playthrough.masks().ravel()

    def render(self) -> Any:
        """The current architecture, as text, or as a picture of it for SB3's "rgb_array"."""
        text = self._playthrough.state.describe()
        if self.render_mode != "rgb_array":
            return text
        picture = Image.new("RGB", (480, 160), "white")
        ImageDraw.Draw(picture).text((10, 10), text, "black", font_size=18)
        return np.array(picture)

    def trained_model(self) -> RelationExtractor:
        """The model of the last finished episode. It outlives `reset()`."""
        finished = self._last
        return finished.scenario.model(finished.state, finished.seed)

    def finished_pass(self, forward_transfer: bool = False) -> Pass:
        """The record of the last finished episode. `forward_transfer` takes one more pass."""
        finished = self._last
        if not forward_transfer:
            return finished.record
        scratch = Playthrough(finished.scenario, finished.seed, splits=["test"])
        return replace(
            finished.record, from_scratch=scratch.always(Action.RESET).record.when_learned
        )

    def save_model(self, folder: str | Path) -> None:
        """Save `trained_model()`, for vectorized environments: call it through `env_method`."""
        self.trained_model().save(folder)

    def snapshot(self) -> dict[str, Any]:
        """What a new process needs, as JSON, to go on from the start of the current episode."""
        return self._snapshot

    @property
    def _playthrough(self) -> Playthrough:
        if self._current is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._current

    @property
    def _last(self) -> Playthrough:
        if self._finished is None:
            raise ModelError("No episode has finished yet, so there is no trained model.")
        return self._finished

    def _drawn(self, seed: int | None) -> tuple[int, int]:
        """The run and the training seed. A seed that came again would be luck to be learned."""
        stream, luck = self.np_random.integers(2**62, size=2).tolist()
        stream = stream if seed is None else seed
        if self.eval_episodes:
            stream = luck = self._episodes % self.eval_episodes
        return stream if self.streams else self.run, derive_seed(self.training_seed, luck)

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        current = self._playthrough
        (observation, similarities), state = current.observe(), current.state
        return observation, {
            "task": state.tasks,
            # A tuple, since Gymnasium's vector environments stack arrays, whose sizes may differ.
            "similarities": tuple(similarities.tolist()),
            "validation_accuracy": current.record.validation_accuracy[-1],
            "task_loss": state.loss,
            "arithmetic": state.macs,
            "architecture": state.describe(),
            "run": self._run,
            "training_seed": current.seed,
        } | ({} if self.budget is None else {"budget_left": current.left})


def training_seeds(first: int, count: int = POOL_SIZE) -> list[int]:
    return [first + POOL_STRIDE * member for member in range(count)]
