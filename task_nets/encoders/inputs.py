"""What the frozen part of the encoder hands to a task network."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .tokenization import Landmarks


@dataclass(frozen=True)
class TokenStates:
    """A sentence after some of the encoder's layers: `states` is (length, width)."""

    states: Tensor
    landmarks: Landmarks

    def __len__(self) -> int:
        return len(self.states)


@dataclass(frozen=True)
class WithFeatures:
    """What a stack takes of a sentence, beside the whole frozen encoder's `features` of it."""

    tokens: Any
    features: Tensor

    def __len__(self) -> int:
        return len(self.tokens)


# Finished features, (rows, width) in 16 bits on the host. Or, for the layers that train, a list of
# `Sentence`s, `TokenStates` or `WithFeatures`. A backbone knows which its featurizer gives.
type Inputs = Tensor | list[Any]


def select(inputs: Inputs, indices: Sequence[int]) -> Inputs:
    if isinstance(inputs, Tensor):  # NumPy converts a long list several times as fast
        return inputs[torch.from_numpy(np.array(indices, np.int64))]
    return [inputs[i] for i in indices]


def join(parts: Sequence[Any]) -> Inputs:
    return torch.cat(list(parts)) if isinstance(parts[0], Tensor) else list(chain(*parts))
