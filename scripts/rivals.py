"""The searches that an agent must beat: over constant triples, and over random schedules."""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from ..envs.rewards import Baseline
from ..task_nets import BLOCKS, Action
from .trials import Result

Schedule = str | tuple[str, ...]
# Plays each named schedule with its seed, and scores it on validation rows.
Play = Callable[[Mapping[str, tuple[Schedule, int]]], dict[str, Result]]


class Rivals:
    """They play the agent's task order and training `seeds`, for the agent's reward."""

    def __init__(self, play: Play, seeds: Sequence[int]) -> None:
        self.play, self.seeds = play, seeds
        played = play({f"reload {seed}": ("reload", seed) for seed in seeds})
        self.references = dict(zip(seeds, played.values(), strict=True))

    def gains(self, result: Result, seed: int) -> list[float]:
        """Each step's points of accuracy over always reloading."""
        pairs = zip(result["accuracy"], self.references[seed]["accuracy"], strict=True)
        return [own - reference for own, reference in pairs][1:]

    def reward(self, result: Result, seed: int, cost_weight: float) -> float:
        reference = self.references[seed]
        baseline = Baseline.of(reference["accuracy"][1:], reference["arithmetic"][1:])
        steps = enumerate(zip(result["accuracy"][1:], result["arithmetic"][1:], strict=True))
        return sum(baseline.reward("gain", step, *outcome, cost_weight) for step, outcome in steps)

    def best_constant(self, start: str, cost_weight: float) -> str:
        """From `start`, the best action for each block in turn."""
        best, seed = start, self.seeds[0]
        for block in range(len(BLOCKS)):
            kept = best.split(",")
            triples = [
                ",".join([*kept[:block], action.label, *kept[block + 1 :]])
                for action in Action
                if action != Action.REMOVE  # with nothing ever added, it is reload
            ]
            played = self.play({triple: (triple, seed) for triple in triples})
            best = max(triples, key=lambda triple: self.reward(played[triple], seed, cost_weight))
        return best

    def random_passes(self, episodes: int) -> list[tuple[Result, int]]:
        """So many passes with random actions, each with its seed."""
        steps, jobs = len(self.references[self.seeds[0]]["actions"]), {}
        for episode in range(episodes):
            chance = random.Random(episode)
            drawn = (chance.choices(list(Action), k=len(BLOCKS)) for _ in range(steps))
            schedule = tuple(",".join(action.label for action in triple) for triple in drawn)
            jobs[f"random {episode}"] = schedule, chance.choice(self.seeds)
        return [(result, jobs[name][1]) for name, result in self.play(jobs).items()]

    def best_random(self, episodes: int, cost_weight: float) -> tuple[str, ...]:
        result, _ = max(self.random_passes(episodes), key=lambda p: self.reward(*p, cost_weight))
        return tuple(map(",".join, result["actions"]))

    def effects(self, episodes: int) -> dict[str, dict[str, list[float]]]:
        """Per block and action, the gains of the random steps that took it, about their task's."""
        passes = self.random_passes(episodes)
        gains = [self.gains(*each) for each in passes]
        usual = [fmean(step) for step in zip(*gains, strict=True)]
        found = {block: {action.label: [] for action in Action} for block in BLOCKS}
        for (result, _), own in zip(passes, gains, strict=True):
            for triple, gain, mean in zip(result["actions"], own, usual, strict=True):
                for block, action in zip(BLOCKS, triple, strict=True):
                    found[block][action].append(gain - mean)
        return found
