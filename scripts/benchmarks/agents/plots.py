"""The pictures of `benchmark agents`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....task_nets import BLOCKS, Action
from ...plots import moving_mean, new_figure

COLUMNS = 4


def plot_curves(
    rewards: Mapping[str, Sequence[Sequence[float]]], control: str, title: str, path: Path
) -> None:
    """Per algorithm: the moving mean over seeds, their range, and the `control`'s level."""
    curves = dict(rewards)
    level = np.mean(curves.pop(control), axis=1, keepdims=True)
    count = len(next(iter(curves.values()))[0])
    window = math.ceil(count / 10)
    smooth = {n: np.array([moving_mean(run, window) for run in runs]) for n, runs in curves.items()}
    episodes, columns = np.arange(window, count + 1), min(COLUMNS, len(smooth))
    random = level.repeat(len(episodes), axis=1)
    rows = math.ceil(len(smooth) / columns)
    figure = Figure(figsize=(4 + 2.1 * columns, 1.4 + 2.1 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for panel, (name, own) in zip(panels, smooth.items(), strict=False):
        for label, runs, colour in (("random actions", random, "0.5"), ("agent", own, "C0")):
            panel.plot(episodes, runs.mean(axis=0), color=colour, label=label)
            panel.fill_between(episodes, runs.min(0), runs.max(0), color=colour, alpha=0.15)
        panel.axhline(0, color="black", linewidth=0.8, linestyle=":", label="the reference")
        panel.set_title(name)
    for panel in panels[len(smooth) :]:
        panel.axis("off")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(f"{title}: mean and range over seeds ({len(random)})")
    figure.supxlabel("episode")
    figure.supylabel(f"reward, mean of {window} episodes")
    figure.savefig(path, dpi=110)


def plot_policy(name: str, seeds: Sequence[Sequence[dict[str, Any]]], path: Path) -> None:
    """How often each block trains, by the task's number and by how many relations it brings."""
    passes = [each for runs in seeds for each in runs]
    trains = np.array([each["actions"] for each in passes]) != Action.PROTECT.label
    added = np.diff([each["relations"] for each in passes])
    numbers = np.broadcast_to(np.arange(added.shape[1]) + 2, added.shape)
    figure, (panels,) = new_figure(2, 3.4)
    for panel, values, label in zip(
        panels, (numbers, added), ("task", "new relations"), strict=True
    ):
        kinds = np.unique(values)
        shares = np.array([100 * trains[values == kind].mean(axis=0) for kind in kinds])
        for position, block in enumerate(BLOCKS):
            panel.plot(kinds.astype(str), shares[:, position], marker="o", label=f"{block} block")
        panel.set(xlabel=label, ylim=(-3, 103))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("steps in which it trains (%)")
    figure.suptitle(f"Where {name} spends its budget, on held-out runs")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)
