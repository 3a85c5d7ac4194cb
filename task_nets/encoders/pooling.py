"""From the states of a sentence's tokens to one feature vector."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from ..hardware import send
from ..tensors import Tensors
from .batching import SPARE_CELLS, cells_of, picked, rectangles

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


def pooling_weights(landmarks: Tensor, longest: int, markers: bool) -> Tensor:
    """Each token's share in each part, (sentences, parts, longest), from `landmarks_of` them.

    The parts are the head, the tail and the readout. A prompted sentence adds the stretch from
    one mention to the other, and the head's context minus the tail's.
    """
    head_start, head_end, tail_start, tail_end, text_end, readout = landmarks.T[..., None]
    position = torch.arange(longest, device=landmarks.device)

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


@dataclass(frozen=True)
class Shares:
    """Each token's share in each part, for sentences in rectangles of like length.

    A rectangle has `weights`, (sentences, parts, longest), and its `cells`' packed tokens.
    """

    weights: list[Tensor]
    cells: list[Tensor]

    @classmethod
    def of(
        cls,
        weigh: Callable[[Tensor, int], Tensor],
        landmarks: Tensor,
        starts: Tensor,
        lengths: Tensor,
        device: torch.device,
        most: float = math.inf,
    ) -> Self:
        """The weights are worked out on the device. No rectangle has over `most` cells."""
        runs = rectangles(lengths.tolist(), SPARE_CELLS[device.type], most=most)
        cells = [send(cells_of(starts[run], lengths[run])[0], device) for run in runs]
        landmarks = send(landmarks, device)
        weights = [weigh(landmarks[run], c.shape[1]) for run, c in zip(runs, cells, strict=True)]
        return cls(weights, cells)

    def narrowed(self) -> tuple[Tensor, Self]:
        """The tokens that have any share, and the shares for the states of only those."""
        pairs = zip(self.weights, self.cells, strict=True)
        wanted = torch.cat([cells[(weights != 0).any(dim=1)] for weights, cells in pairs])
        cells = [torch.searchsorted(wanted, each).clamp(max=len(wanted) - 1) for each in self.cells]
        return wanted, type(self)(self.weights, cells)

    def __call__(self, states: Tensor) -> Tensor:
        """(tokens, width), in fp32 -> (sentences, parts, width)."""
        with torch.autocast(states.device.type, enabled=False):
            pairs = zip(self.weights, self.cells, strict=True)
            return torch.cat([weights @ picked(states, cells) for weights, cells in pairs])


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

    def weights(self, landmarks: Tensor, longest: int) -> Tensor:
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

    def weights(self, landmarks: Tensor, longest: int) -> Tensor:
        return super().weights(landmarks, longest)[:, : len(self.centre)]

    def forward(self, parts: Tensor) -> Tensor:
        return standardize(parts, self.centre)

    def saved(self) -> Tensors:
        return {"centre": self.centre}
