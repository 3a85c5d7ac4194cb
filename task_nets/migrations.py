"""Bringing the tensors of older model formats up to the present one, with the same answers."""

import torch
from torch import Tensor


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
