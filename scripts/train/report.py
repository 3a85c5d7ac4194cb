"""What `continual-re train` prints, and its picture of the reward."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from ..plots import draw_rewards, moving_mean, new_figure
from ..terminal import say, show_table
from .final_passes import FAST, Outcome

CHART_COLUMNS, CHART_ROWS = 60, 8


def report(outcome: Outcome, algo: str, rewards: Sequence[float]) -> None:
    record = outcome.passes[algo]
    actions = ["", *map(", ".join, record.actions)]
    columns = (record.validation_accuracy, record.test_accuracy, actions)
    show_table(
        f"Accuracy on all relations seen, under {algo}",
        ("task", "validation", "test", "actions (top, middle, bottom)"),
        [(task, *row) for task, row in enumerate(zip(*columns, strict=True), start=1)],
    )
    if len(outcome.passes) > 1:
        show_table(
            "Each policy after the last task",
            ("policy", "validation", "test", "forgetting"),
            [
                (
                    "the fast recipe" if name == FAST else name,
                    *(each.validation_accuracy[-1], each.test_accuracy[-1], each.forgetting),
                )
                for name, each in outcome.passes.items()
            ],
        )
    if count := max(min(10, len(rewards) // 2), len(rewards) // 5):
        say(chart(rewards))
        first, last = fmean(rewards[:count]), fmean(rewards[-count:])
        say(f"Mean reward: {first:+.3f} in the first {count} episodes, {last:+.3f} in the last.")
    if outcome.policy == FAST:
        say("The fast recipe built the saved model, since it is made for accuracy.")
    elif outcome.policy != algo:
        say(f"The fixed policy {outcome.policy} validated better than {algo}, and built the model.")


def chart(rewards: Sequence[float]) -> str:
    """The moving mean of the reward, in characters that every terminal has."""
    window = math.ceil(len(rewards) / 10)
    means = moving_mean(rewards, window)
    means = means[np.linspace(0, len(means) - 1, min(len(means), CHART_COLUMNS)).astype(int)]
    levels = np.linspace(means.max(), means.min(), CHART_ROWS)
    rows = np.abs(levels[:, None] - means).argmin(axis=0)
    lines = (
        f"{level:+6.2f} |" + "".join("*" if each == row else " " for each in rows).rstrip()
        for row, level in enumerate(levels)
    )
    return "\n".join([f"Reward over {len(rewards)} episodes, as a moving mean of {window}", *lines])


def plot_curve(rewards: Sequence[float], title: str, path: Path) -> None:
    if rewards:
        figure, ((panel,),) = new_figure(1, 3.6)
        draw_rewards(panel, title, rewards)
        panel.set_ylabel("reward")
        panel.legend(frameon=False)
        figure.savefig(path, dpi=100)
