"""Named tensors. Each part of a model spells out its own names: they are the saved format."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

type Tensors = dict[str, Tensor]


def nested(parts: Mapping[str, Tensors]) -> Tensors:
    """Each part's tensors as `part.name`."""
    return {f"{part}.{name}": t for part, found in parts.items() for name, t in found.items()}


def within(tensors: Tensors, part: str) -> Tensors:
    """The tensors named `part.*`, without that prefix."""
    start = f"{part}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def affine(module: nn.Module) -> Tensors:
    """Those of one of PyTorch's linear or normalizing layers."""
    return {name: module.get_parameter(name) for name in ("weight", "bias")}


@torch.no_grad()
def restore(own: Tensors, saved: Tensors) -> None:
    """Overwrite a part's `own` tensors with the `saved` ones of the same names."""
    for name, tensor in own.items():
        tensor.copy_(saved[name])
