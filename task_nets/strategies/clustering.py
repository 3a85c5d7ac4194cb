"""k-means, for choosing sentences and for summarizing features."""

import warnings

import numpy as np
import torch
from torch import Tensor


def k_means(points: Tensor, count: int, weights: Tensor | None = None) -> Tensor:
    """The centres, (count, width). The same points always give the same ones."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(min(count, len(points)), n_init="auto", random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # rows that are all alike
        model.fit(points.numpy(), sample_weight=None if weights is None else weights.numpy())
    return torch.from_numpy(np.asarray(model.cluster_centers_))
