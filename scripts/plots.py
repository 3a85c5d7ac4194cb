"""What the pictures of `train` and of the benchmarks share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def new_figure(count: int, height: float, rows: int = 1) -> tuple[Figure, Any]:
    """A figure with room for a legend, and its panels, (rows, count)."""
    figure = Figure(figsize=(4.2 * count + 2, height), layout="constrained")
    return figure, figure.subplots(rows, count, squeeze=False)


def moving_mean(values: Sequence[float], window: int) -> np.ndarray:
    """It has `window - 1` values fewer."""
    return np.convolve(values, np.ones(window) / window, "valid")


def draw_rewards(panel: Any, title: str, rewards: Sequence[float]) -> None:
    window, episodes = math.ceil(len(rewards) / 6), np.arange(1, len(rewards) + 1)
    panel.plot(episodes, rewards, ".", alpha=0.4, label="an episode")
    smooth = moving_mean(rewards, window)
    panel.plot(episodes[window - 1 :], smooth, color="C0", label=f"mean of {window}")
    panel.axhline(0, color="black", linewidth=0.8, linestyle=":", label="the reference")
    panel.set(title=title, xlabel="episode")
