"""The searches and passes of `benchmark agents`. Each can run in a process of its own."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import gymnasium
import numpy as np

from ....agents import Episode, episodes_of, evaluate_agent, load_agent, run_pass
from ....agents.presets import suited
from ....corpora import CORPORA
from ....corpora.streams.stream import cut_down
from ....envs import ENV_IDS, ContinualREEnv, KeepContext, Playthrough
from ....task_nets import BLOCKS, Action
from ...environments import SEARCH_RUN, make_env, recipe_option
from ...terminal import progress_bars
from ...train.search import search, tensorboard
from ..options import CompareAgents

RANDOM = "random"
# Random actions learn nothing, so they play only a fifth of the episodes, or else this many.
RANDOM_EPISODES = 20
# A3C, shown only the task's number and the budget left.
BLIND = "a3c-blind"
# With nothing ever added, `remove` is `reload`.
CONSTANTS = [
    ",".join(triple)
    for triple in product([a.label for a in Action if a != Action.REMOVE], repeat=len(BLOCKS))
]


@dataclass(frozen=True)
class Jobs:
    """Its methods take and return JSON. They share one environment, and so its preparation."""

    settings: CompareAgents

    @cached_property
    def env(self) -> ContinualREEnv:
        settings = self.settings
        options: dict[str, Any] = {"encoder": settings.encoder, "device": settings.device}
        options |= {"recipe": recipe_option(settings.recipe, settings.set), "run": SEARCH_RUN}
        if settings.cut and (corpus := ENV_IDS.get(settings.env, {}).get("corpus")):
            stream = cut_down(CORPORA[corpus].load(SEARCH_RUN, 0), *settings.cut)
            options |= {"corpus": None, "data": stream}
        return make_env(settings.env, budget=settings.budget, **options)

    def rewards(self, name: str, seed: int) -> list[float]:
        """One search's episode rewards. It is played only as far as it has not been."""
        folder, count = self._folder(name, seed), self.settings.episodes
        described = asdict(self.settings) | {"algo": name, "seed": seed}
        with tensorboard(folder, described) as logger, progress_bars(hidden=True) as bars:
            if name != RANDOM:
                algorithm, env = self._algorithm(name)
                agent = search(algorithm, env, count, folder, logger, bars, seed=seed)
                return [episode.reward for episode in episodes_of(agent)[:count]]
            self.env.reset(seed=seed)
            chance, episodes = np.random.default_rng(seed), []
            for number in range(1, min(count, max(RANDOM_EPISODES, count // 5)) + 1):
                episodes.append(self._random_episode(chance))
                episodes[-1].record(logger)
                logger.dump(step=number * self.env.episode_length)
        return [episode.reward for episode in episodes]

    def screened(self, constant: str, runs: int) -> float:
        """Its score on validation rows, in so many of the episodes that the searches play."""
        env, scores = self.env, []
        for number in range(runs):
            scenario = env.scenarios.of(env.run + number)
            played = run_pass(Playthrough(scenario, env.run + number, env.budget), constant)
            scores.append(self.score(played.record.validation_accuracy))
        return fmean(scores)

    def held_out(self, run: int, policies: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        """Each policy's pass on one run. It is a name and a seed, or None for fixed actions."""
        passes = []
        for name, seed in policies:
            policy, env = name, self.env
            if seed is not None:
                policy, env = load_agent(self._folder(name, seed)), suited(*self._algorithm(name))
            (record,) = evaluate_agent(policy, env, [run], forward_transfer=False)
            passes.append(record.scores() | {"relations": record.relations, "spent": record.spent})
        return passes

    def score(self, accuracies: Sequence[float | None]) -> float:
        """Of a pass: its last accuracy or, under a budget, the mean over its steps."""
        return fmean(cast(list[float], accuracies[-1 if self.env.budget is None else 1 :]))

    def _folder(self, name: str, seed: int) -> Path:
        return self.settings.out / f"{name}-{seed}"

    def _algorithm(self, name: str) -> tuple[str, gymnasium.Env]:
        return ("a3c", KeepContext(self.env)) if name == BLIND else (name, self.env)

    def _random_episode(self, chance: np.random.Generator) -> Episode:
        self.env.reset()
        choices = chance.integers(len(Action), size=(self.env.episode_length, len(BLOCKS)))
        steps = [self.env.step(actions) for actions in choices]
        return Episode.of(sum(step[1] for step in steps), [step[4] for step in steps])
