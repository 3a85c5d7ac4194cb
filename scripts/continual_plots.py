"""The pictures of `benchmark continual`. Each has a panel per corpus, or per search."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ..task_nets import BLOCKS, Action
from .tables import Cell, Estimate, Table
from .trials import Result

# Blues for the paper's first class of actions, which carry knowledge over, and warm colours for
# the second, which make room.
COLOURS = {
    "reload": "#9ecae1",
    "fuse": "#4292c6",
    "protect": "#08306b",
    "add": "#fdd0a2",
    "remove": "#fd8d3c",
    "reset": "#a63603",
}
PUBLISHED = ", as published"


def _panels(count: int, height: float = 3.6, rows: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.2 * count + 2, height), layout="constrained")
    return figure, figure.subplots(rows, count, squeeze=False)


def _means(cells: Sequence[Cell]) -> np.ndarray:
    return np.array([cell.mean if isinstance(cell, Estimate) else math.nan for cell in cells])


def _action_legend(figure: Figure) -> None:
    handles = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    figure.legend(handles=handles, loc="outside right center", frameon=False)


def plot_accuracy(tables: Mapping[str, Table], path: Path) -> None:
    """Naive fine-tuning is left to leave the picture, or it would flatten the rest."""
    figure, (panels,) = _panels(len(tables), 4)
    for panel, (title, table) in zip(panels, tables.items(), strict=True):
        curves = {str(row[0]): _means(row[1:-2]) for row in table.rows}
        tasks = np.arange(1, len(table.header) - 2)
        published = [name for name in curves if name.endswith(PUBLISHED)]
        for name, curve in curves.items():
            style: dict[str, Any] = {"linewidth": 2, "marker": "o", "markersize": 4, "zorder": 3}
            if name in published:
                colour = ("C7", "C8", "C6", "C4", "black")[published.index(name)]
                style = {"linewidth": 1, "linestyle": "--", "color": colour}
            elif name.startswith("joint"):
                style = {"marker": "*", "markersize": 11, "linestyle": "", "color": "C2"}
            elif name.startswith("naive"):
                style = {"linestyle": ":", "color": "C3"}
            panel.plot(tasks, curve, label=name, **style)
        lowest = min(np.nanmin(c) for name, c in curves.items() if not name.startswith("naive"))
        panel.set(title=title, xlabel="tasks learned", xticks=tasks, ylim=(lowest - 2, 100))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("test accuracy on all relations seen (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def plot_searches(rewards: Mapping[str, Sequence[float]], path: Path) -> None:
    figure, (panels,) = _panels(len(rewards), 3.2)
    for panel, (title, values) in zip(panels, rewards.items(), strict=True):
        window, episodes = math.ceil(len(values) / 6), np.arange(1, len(values) + 1)
        smooth = np.convolve(values, np.ones(window) / window, "valid")
        panel.plot(episodes, values, ".", alpha=0.4, label="an episode")
        panel.plot(episodes[window - 1 :], smooth, color="C0", label=f"mean of {window}")
        panel.axhline(0, color="black", linewidth=0.8, linestyle=":", label="always reload")
        panel.set(title=title, xlabel="episode")
    panels[0].set_ylabel("reward")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def plot_similarity(tables: Mapping[str, Table], path: Path) -> None:
    figure, (upper, lower) = _panels(len(tables), 5.6, rows=2)
    for above, below, (title, table) in zip(upper, lower, tables.items(), strict=True):
        columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
        thirds = [f"{row[0]} ({row[1]})" for row in table.rows]
        for name, marker in (("A3C", "o"), ("always reload", "x")):
            above.plot(thirds, _means(columns[name]), marker=marker, label=name)
        above.set(title=title, xlim=(-0.5, len(thirds) - 0.5))
        floor = np.zeros(len(thirds))
        for name, colour in COLOURS.items():
            below.bar(thirds, shares := _means(columns[name]), bottom=floor, color=colour)
            floor += shares
        below.set_xlabel("similarity to the nearest relation (cosine)")
    upper[0].legend(frameon=False)
    upper[0].set_ylabel("test accuracy (%)")
    lower[0].set_ylabel("A3C's actions at their tasks (%)")
    _action_legend(figure)
    figure.savefig(path, dpi=100)


def plot_memory(tables: Mapping[str, Table], path: Path) -> None:
    figure, (panels,) = _panels(len(tables), 3.2)
    for panel, (title, table) in zip(panels, tables.items(), strict=True):
        sizes = [int(str(row[0])) for row in table.rows]
        panel.plot(sizes, _means([row[1] for row in table.rows]), marker="o")
        panel.set(title=title, xlabel=table.header[0], xticks=sizes)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("test accuracy at the end (%)")
    figure.savefig(path, dpi=100)


def plot_architectures(passes: Mapping[str, Result], path: Path) -> None:
    """A funnel per task: a bar per layer, in the colour of the action that built its block."""
    figure = Figure(figsize=(9, 2.2 * len(passes)), layout="constrained")
    panels = figure.subplots(len(passes), squeeze=False)[:, 0]
    for panel, (title, result) in zip(panels, passes.items(), strict=True):
        triples = [[Action.RESET.label] * len(BLOCKS), *result["actions"]]
        step = 0.9 / max(3, np.max(result["depths"]))
        for task, (triple, depths) in enumerate(zip(triples, result["depths"], strict=True), 1):
            for block, (action, depth) in enumerate(zip(triple, depths, strict=True)):
                width, colour = 0.9 - 0.25 * block, COLOURS[action] if task > 1 else "0.75"
                for layer in range(depth):
                    corner = (task - width / 2, block - depth * step / 2 + layer * step)
                    panel.add_patch(Rectangle(corner, width, 0.8 * step, color=colour))
        panel.set(title=f"{title}, run 0", xlim=(0.4, len(triples) + 0.6), ylim=(2.5, -0.5))
        panel.set(xticks=range(1, len(triples) + 1), yticks=range(len(BLOCKS)), yticklabels=BLOCKS)
    panels[-1].set_xlabel("task (a bar is a layer)")
    _action_legend(figure)
    figure.savefig(path, dpi=100)
