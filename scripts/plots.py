"""The benchmarks' pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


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
