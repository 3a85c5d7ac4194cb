"""The extensible classifier (section 4.3.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..tensors import Tensors


class Classifier(nn.Module):
    """One row of weights per relation.

    `logit_adjustment`, (relations,), is for a strategy to add to the scores after training.
    """

    logit_adjustment: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, logit_adjustment: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.register_buffer("logit_adjustment", logit_adjustment)

    def forward(self, hidden: Tensor) -> Tensor:
        """(rows, width) -> (rows, relations)."""
        return functional.linear(hidden, self.weight, self.bias).float()

    def extended(self, relations: int) -> Classifier:
        """Eq. 5: a copy with the old rows, and rows of zeros up to `relations`."""
        new = relations - len(self.bias)
        return Classifier(*(torch.cat([t, t.new_zeros(new, *t.shape[1:])]) for t in self._rows()))

    def kept(self, labels: Sequence[int]) -> Classifier:
        return Classifier(*(tensor[list(labels)] for tensor in self._rows()))

    def saved(self) -> Tensors:
        return {"weight": self.weight, "bias": self.bias, "head_starts": self.logit_adjustment}

    def _rows(self) -> tuple[Tensor, ...]:
        return self.weight.detach(), self.bias.detach(), self.logit_adjustment
