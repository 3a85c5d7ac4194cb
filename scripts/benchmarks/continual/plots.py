"""The pictures of `benchmark continual`. Each has a panel per corpus, or per search."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from ....task_nets import BLOCKS, Action
from ...plots import draw_rewards, new_figure
from ..tables import Cell, Estimate, Table
from .jobs import Result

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
Style = Literal["published", "baseline", "ours", "bound"]
STYLES: dict[Style, dict[str, Any]] = {
    "published": {"linewidth": 1, "linestyle": "--"},
    "baseline": {"linestyle": ":"},
    "ours": {"linewidth": 2, "marker": "o", "markersize": 4, "zorder": 3},
    "bound": {"marker": "*", "markersize": 11, "linestyle": ""},
}


class Curve(NamedTuple):
    """A method's accuracy after each task, and the runs that it is the mean of."""

    label: str
    style: Style
    cells: Sequence[Cell]
    runs: Sequence[Result]


def _means(cells: Sequence[Cell]) -> np.ndarray:
    return np.array([cell.mean if isinstance(cell, Estimate) else math.nan for cell in cells])


def _action_legend(figure: Figure) -> None:
    handles = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    figure.legend(handles=handles, loc="outside right center", frameon=False)


def plot_accuracy(curves: Mapping[str, Sequence[Curve]], path: Path) -> None:
    """The baselines may leave the picture, or they would flatten the rest."""
    figure, (panels,) = new_figure(len(curves), 4)
    for panel, (title, methods) in zip(panels, curves.items(), strict=True):
        tasks = np.arange(len(methods[0].cells)) + 1
        panel.set_prop_cycle(color=colormaps["tab20"](np.r_[0:20:2, 1:20:2]))
        for label, style, cells, _ in methods:
            panel.plot(tasks, _means(cells), label=textwrap.fill(label, 30), **STYLES[style])
        lowest = min(np.nanmin(_means(m.cells)) for m in methods if m.style != "baseline")
        panel.set(title=title, xlabel="tasks learned", xticks=tasks, ylim=(lowest - 2, 100))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("test accuracy on all relations seen (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def plot_searches(rewards: Mapping[str, Sequence[float]], path: Path) -> None:
    figure, (panels,) = new_figure(len(rewards), 3.2)
    for panel, (title, values) in zip(panels, rewards.items(), strict=True):
        draw_rewards(panel, title, values)
    panels[0].set_ylabel("reward")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def plot_similarity(tables: Mapping[str, Table], path: Path) -> None:
    figure, (upper, lower) = new_figure(len(tables), 5.6, rows=2)
    for above, below, (title, table) in zip(upper, lower, tables.items(), strict=True):
        _, _, agent, reload, *taken = map(_means, zip(*table.rows, strict=True))
        thirds = [f"{row[0]} ({row[1]})" for row in table.rows]
        above.plot(thirds, agent, marker="o", label="A3C")
        above.plot(thirds, reload, marker="x", label="always reload")
        above.set(title=title, xlim=(-0.5, len(thirds) - 0.5))
        floor = np.zeros(len(thirds))
        for action, shares in zip(Action, taken, strict=True):
            below.bar(thirds, shares, bottom=floor, color=COLOURS[action.label])
            floor += shares
        below.set_xlabel("similarity to the nearest relation (cosine)")
    upper[0].legend(frameon=False)
    upper[0].set_ylabel("test accuracy (%)")
    lower[0].set_ylabel("A3C's actions at their tasks (%)")
    _action_legend(figure)
    figure.savefig(path, dpi=100)


def plot_memory(tables: Mapping[str, Table], path: Path) -> None:
    figure, (panels,) = new_figure(len(tables), 3.2)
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
        step = 0.9 / max(3, np.max(result["depths"], initial=0))
        for task, (triple, depths) in enumerate(zip(triples, result["depths"], strict=True), 1):
            for block, (action, depth) in enumerate(zip(triple, depths, strict=False)):
                width, colour = 0.9 - 0.25 * block, COLOURS[action] if task > 1 else "0.75"
                for layer in range(depth):
                    corner = (task - width / 2, block - depth * step / 2 + layer * step)
                    panel.add_patch(Rectangle(corner, width, 0.8 * step, color=colour))
        panel.set(title=f"{title}, run 0", xlim=(0.4, len(triples) + 0.6), ylim=(2.5, -0.5))
        panel.set(xticks=range(1, len(triples) + 1), yticks=range(len(BLOCKS)), yticklabels=BLOCKS)
    panels[-1].set_xlabel("task (a bar is a layer)")
    _action_legend(figure)
    figure.savefig(path, dpi=100)
