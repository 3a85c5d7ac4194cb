"""From the states of a sentence's tokens to one feature vector."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..hardware import send
from ..tensors import Tensors
from .tokenization import Landmarks

# A mention's context fades by a factor of e over this many tokens.
CONTEXT_REACH = 2.0
# The weight of each part of a prompted sentence's features, once it has unit variance.
PROMPT_WEIGHTS = (1.0, 1.0, 1.0, 1.0, 0.7)
READOUT = 2
MARKER_PARTS = 3
# Tuned layers give only the head, the tail and the readout, so their last runs at few tokens.
TUNED_PARTS = 3


def pooled_layers(layers: int, markers: bool) -> list[int]:
    """The layers whose states are averaged, from 1: the last, or 9 to 11 of every 12."""
    return [layers] if markers else sorted({math.ceil(layers * k / 12) for k in (9, 10, 11)})


def part_count(markers: bool) -> int:
    return MARKER_PARTS if markers else len(PROMPT_WEIGHTS)


def pooling_weights(landmarks: Sequence[Landmarks], longest: int, markers: bool) -> Tensor:
    """Each token's share in each part, (sentences, parts, longest).

    The parts are the head, the tail and the readout. A prompted sentence adds the stretch from
    one mention to the other, and the head's context minus the tail's.
    """
    head_start, head_end, tail_start, tail_end, text_end, readout = torch.tensor(landmarks).T[
        ..., None
    ]
    position = torch.arange(longest)

    def within(start: Tensor, end: Tensor) -> Tensor:
        return (start <= position) & (position < end)

    def shares(weights: Tensor) -> Tensor:
        return weights / weights.sum(dim=1, keepdim=True)

    head, tail = within(head_start, head_end), within(tail_start, tail_end)
    parts = [shares(head), shares(tail), shares(position == readout)]
    if markers:
        return torch.stack(parts, dim=1)

    def context(start: Tensor, end: Tensor) -> Tensor:
        distance = torch.maximum(start - position, position - end + 1)
        outside = (position < text_end) & ~head & ~tail
        return torch.where(outside, -distance / CONTEXT_REACH, -math.inf).softmax(dim=1)

    # Where the mentions overlap, the ends cross and the stretch is what they share.
    inner = torch.minimum(head_end, tail_end) - 1, torch.maximum(head_start, tail_start)
    between = within(torch.minimum(*inner), torch.maximum(*inner) + 1)
    contrast = context(head_start, head_end) - context(tail_start, tail_end)
    return torch.stack([*parts, shares(between), contrast], dim=1)


def standardize(parts: Tensor, centre: Tensor) -> Tensor:
    """Centre each prompted part, (sentences, parts, width), and give it a fixed length."""
    parts = parts - centre
    # The floor keeps the empty contrast of two equal mentions from being blown up to full size.
    scale = parts.square().mean(dim=2, keepdim=True).sqrt().clamp(min=1e-2)
    return parts / scale * send(torch.tensor(PROMPT_WEIGHTS[: len(centre)]), parts.device)[:, None]


class Pooling(nn.Module):
    """Every part of a sentence, as it is."""

    def __init__(self, markers: bool) -> None:
        super().__init__()
        self.markers = markers

    def weights(self, landmarks: Sequence[Landmarks], longest: int) -> Tensor:
        return pooling_weights(landmarks, longest, self.markers)

    def forward(self, parts: Tensor) -> Tensor:
        return parts

    def saved(self) -> Tensors:
        return {}


class StandardizedPooling(Pooling):
    """Only as many parts as its `centre`, (parts, width), has, and those standardized."""

    centre: Tensor

    def __init__(self, markers: bool, centre: Tensor) -> None:
        super().__init__(markers)
        self.register_buffer("centre", centre)

    def weights(self, landmarks: Sequence[Landmarks], longest: int) -> Tensor:
        return super().weights(landmarks, longest)[:, : len(self.centre)]

    def forward(self, parts: Tensor) -> Tensor:
        return standardize(parts, self.centre)

    def saved(self) -> Tensors:
        return {"centre": self.centre}
