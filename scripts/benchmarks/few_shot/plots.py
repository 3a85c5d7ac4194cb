"""The pictures of `benchmark few-shot`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from torch import Tensor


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
