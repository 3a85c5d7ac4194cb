"""Bringing older model formats up to the present one, with the same answers."""

from typing import Any

import torch
from torch import Tensor

# Up to format 3 every recipe had every setting. These were the ones that each memory used.
_SHARED = ("input", "max_tokens", "trainable_layers", "widths", "max_depth", "normalize", "actions")
_TRAINING = ("reward", "batch_size", "learning_rate", "classifier_learning_rate")
_STATISTICS = ("centroids", "directions", "subspace", "steps", "real_share", "teacher_share")
# These were not settings yet.
_CONSTANTS = {"replay_rows": 40_000, "mixing": 0.7}
_TUNING = ("tuning_rows", "tuning_rate", "exemplars")
_SENTENCES = ("exemplars", "epochs", "replay_epochs", "augment")


def migrated_recipe(saved: dict[str, Any]) -> dict[str, Any]:
    if "memory" not in saved:
        return saved
    strategy, own = "exemplar-replay", _SENTENCES
    if saved["memory"] == "statistics":
        strategy, own = "feature-replay", (*_STATISTICS, *_CONSTANTS)
        own += _TUNING * bool(saved["trainable_layers"])
    used = _SHARED + _TRAINING + own
    saved = _CONSTANTS | saved
    return {"strategy": strategy} | {name: saved[name] for name in used if name in saved}


def migrated(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Formats 1 and 2 kept a discriminant's means in the classifier, and format 2 densities too.

    They scored with fixed weights, which become those of a teacher.
    """
    if "classifier.means" not in tensors:
        return tensors
    tensors = dict(tensors)
    means = tensors.pop("classifier.means")
    if "densities.means" in tensors:
        names = ("means", "axes", "volumes", "inflation")
        teacher = {name: tensors.pop(f"densities.{name}") for name in names}
        weights, share = (0.08 / float(teacher["inflation"]), 0.02), 5 / 6
        tensors["classifier.head_starts"] = tensors["classifier.head_starts"] / 2
    elif "subspace.basis" in tensors:
        teacher = {"means": means, "axes": means[:, None][:, :0], "inflation": torch.ones(())}
        teacher["volumes"], weights, share = torch.zeros(len(means)), (0.0, 0.1), 1 / 2
    else:
        return tensors
    teacher |= {"weights": torch.tensor(weights), "share": torch.tensor(share)}
    return tensors | {f"teacher.{name}": tensor for name, tensor in teacher.items()}


def migrated_books(description: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Up to format 4 there were none. Rows are counted from whatever the method kept of them."""
    if "books" in description:
        return description["books"]

    def rows(label: int) -> int:
        if (counts := tensors.get("rows", tensors.get("centroids.rows"))) is not None:
            return int(counts[label])
        if (sizes := tensors.get(f"summary.{label}.sizes")) is not None:
            return int(sizes.sum())
        return max(1, len(tensors.get(f"ledger.{label}", ())) - 1)

    names = description["relations"]
    counts = {"names": names, "rows": [rows(label) for label in range(len(names))]}
    return counts | {"declared_negative": None, "entity_types": {}, "scores": {}, "history": []}
