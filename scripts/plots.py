"""The benchmarks' pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from torch import Tensor


def plot_rewards(
    rewards: dict[str, list[list[float]]], window: int, title: str, path: Path
) -> None:
    """A panel per algorithm: the moving mean over seeds, their range, and the random policy's."""
    smooth = {
        name: np.array([np.convolve(run, np.ones(window) / window, "valid") for run in runs])
        for name, runs in rewards.items()
    }
    random = smooth.pop("random")
    episodes = np.arange(random.shape[1]) + window
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    *panels, corner = figure.subplots(2, len(smooth) // 2 + 1, sharex=True, sharey=True).flat
    for panel, (name, curves) in zip(panels, smooth.items(), strict=False):
        for label, runs, colour in (("random policy", random, "0.5"), ("agent", curves, "C0")):
            panel.plot(episodes, runs.mean(axis=0), color=colour, label=label)
            panel.fill_between(
                episodes, runs.min(axis=0), runs.max(axis=0), color=colour, alpha=0.15
            )
        panel.axhline(0, color="black", linewidth=0.8, linestyle=":", label="always reload")
        panel.set_title(name)
    corner.axis("off")
    corner.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.suptitle(f"{title}: mean and range over {len(random)} seeds")
    figure.supxlabel("episode")
    figure.supylabel(f"reward, mean of the last {window} episodes")
    figure.savefig(path, dpi=110)


def plot_embeddings(panels: dict[str, Tensor], relations: list[str], path: Path) -> None:
    """Each panel's points, (relations, rows, size), on their first two principal components."""
    figure = Figure(figsize=(4 * len(panels) + 1.6, 4), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for panel, (title, points) in zip(axes, panels.items(), strict=True):
        flat = PCA(2, random_state=0).fit_transform(points.flatten(0, 1).numpy())
        for number, group in enumerate(np.split(flat, len(relations))):
            kind, marker = ("base", "o") if number < 3 else ("novel", "x")
            panel.scatter(*group.T, s=18, marker=marker, label=f"{relations[number]} ({kind})")
        panel.set(title=title, xticks=[], yticks=[])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)
