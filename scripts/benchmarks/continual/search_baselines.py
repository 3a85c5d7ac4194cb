"""The searches that an agent must beat: over constant triples, and over random schedules."""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from ....envs.rewards import Reference, Reward
from ....task_nets import BLOCKS, Action
from .jobs import Result

type Schedule = str | tuple[str, ...]
# Plays each named schedule with its seed, and scores it on validation rows.
type Play = Callable[[Mapping[str, tuple[Schedule, int]]], dict[str, Result]]


class SearchBaselines:
    """They play the agent's task order with these training `seeds`, for the agent's reward.

    That is of this `kind`, and is measured from the environment's own `reference`.
    """

    def __init__(self, play: Play, seeds: Sequence[int], kind: str, reference: Reference) -> None:
        self.play, self.seeds, self.kind, self.reference = play, seeds, kind, reference

    def gains(self, result: Result) -> list[float]:
        """Each step's points of accuracy over the reference."""
        pairs = zip(result["accuracy"][1:], self.reference.accuracy, strict=True)
        return [own - reference for own, reference in pairs]

    def reward(self, result: Result, cost_weight: float) -> float:
        reward, reference = Reward(self.kind, cost_weight, self.seeds), self.reference.restarted()
        steps = enumerate(zip(result["accuracy"][1:], result["macs"][1:], strict=True), start=2)
        return sum(
            reward(reference, {"task": task, "validation_accuracy": accuracy, "arithmetic": macs})
            for task, (accuracy, macs) in steps
        )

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
            best = max(triples, key=lambda triple: self.reward(played[triple], cost_weight))
        return best

    def random_passes(self, episodes: int) -> list[Result]:
        """So many passes with random actions."""
        steps, jobs = len(self.reference.accuracy), {}
        for episode in range(episodes):
            chance = random.Random(episode)
            drawn = (chance.choices(list(Action), k=len(BLOCKS)) for _ in range(steps))
            schedule = tuple(",".join(action.label for action in triple) for triple in drawn)
            jobs[f"random {episode}"] = schedule, chance.choice(self.seeds)
        return list(self.play(jobs).values())

    def best_random(self, episodes: int, cost_weight: float) -> tuple[str, ...]:
        result = max(self.random_passes(episodes), key=lambda p: self.reward(p, cost_weight))
        return tuple(map(",".join, result["actions"]))

    def effects(self, episodes: int) -> dict[str, dict[str, list[float]]]:
        """Per block and action, the gains of the random steps that took it, about their task's."""
        passes = self.random_passes(episodes)
        gains = [self.gains(each) for each in passes]
        usual = [fmean(step) for step in zip(*gains, strict=True)]
        found = {block: {action.label: [] for action in Action} for block in BLOCKS}
        for result, own in zip(passes, gains, strict=True):
            for triple, gain, mean in zip(result["actions"], own, usual, strict=True):
                for block, action in zip(BLOCKS, triple, strict=True):
                    found[block][action].append(gain - mean)
        return found
