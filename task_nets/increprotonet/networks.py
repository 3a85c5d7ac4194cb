"""IncreProtoNet's instance encoder and its equations. Distances are squared Euclidean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..encoders.bert.transformer import dropout
from ..encoders.inputs import TokenStates
from ..encoders.stack import length_batches
from ..hardware import autocast, send
from ..tensors import Tensors

WINDOW = 3
# Tokens further than this from a landmark share one position embedding.
REACH = 20
LANDMARKS = 3
DROPOUT = 0.2


class InstanceEncoder(nn.Module):
    """Eq. 2 and 3: token and position embeddings, a convolution, and max pooling.

    After phase one, its outputs are put on a sphere around the base relations' centre. A novel
    row would otherwise lie near that centre, and so near every other novel row.
    """

    centre: Tensor
    radius: Tensor

    def __init__(self, width: int, filters: int, position_size: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(LANDMARKS * (2 * REACH + 1), position_size))
        self.kernel = nn.Parameter(torch.zeros(WINDOW * filters, width + LANDMARKS * position_size))
        self.bias = nn.Parameter(torch.zeros(filters))
        self.register_buffer("centre", torch.zeros(filters))
        self.register_buffer("radius", torch.zeros(()))

    def saved(self) -> Tensors:
        weights = {"positions": self.positions, "kernel": self.kernel, "bias": self.bias}
        return weights | {"centre": self.centre, "radius": self.radius}

    def fit_sphere(self, points: Tensor) -> None:
        """From the base rows' embeddings so far, (rows, filters)."""
        self.centre = points.mean(dim=0)
        self.radius = (points - self.centre).norm(dim=1).mean()

    def on_sphere(self, points: Tensor) -> Tensor:
        placed = self.radius * functional.normalize(points - self.centre)
        return torch.where(self.radius > 0, placed, points)

    @torch.no_grad()
    def reset(self, generator: torch.Generator) -> None:
        bound = (WINDOW * self.kernel.shape[1]) ** -0.5
        self.kernel.uniform_(-bound, bound, generator=generator)
        self.positions.normal_(generator=generator)

    def forward(
        self, batch: Sequence[TokenStates], generator: torch.Generator | None = None
    ) -> Tensor:
        """Sentences of token vectors -> (sentences, filters). Dropout needs a generator."""
        device = self.bias.device
        lengths = torch.tensor([len(sentence) for sentence in batch])
        position = torch.arange(int(lengths.max()))
        real = position < lengths[:, None]
        marks = torch.tensor([sentence.landmarks for sentence in batch])
        # To the head, the tail and the prompt's mask: 0 inside, negative before, positive after.
        starts, ends = (
            marks[:, None, [0, 2, 5]],
            marks[:, None, [1, 3, 5]] - torch.tensor([1, 1, 0]),
        )
        offsets = position[:, None] - position[:, None].clamp(starts, ends)
        rows = offsets.clamp(-REACH, REACH) + REACH + (2 * REACH + 1) * torch.arange(LANDMARKS)

        tokens = dropout(send(torch.cat([s.states for s in batch]), device), DROPOUT, generator)
        places = functional.embedding(send(rows[real], device), self.positions).flatten(1)
        # The convolution as one product over packed tokens, which spends nothing on padding.
        inputs = torch.cat([tokens, places.to(tokens.dtype)], dim=1)
        before, own, after = functional.linear(inputs, self.kernel.to(inputs.dtype)).chunk(
            WINDOW, 1
        )
        first = send((position.expand_as(real)[real] == 0)[:, None], device)
        hidden = own + before.roll(1, 0) * ~first + (after * ~first).roll(-1, 0)
        # A padded cell repeats its sentence's last token, which cannot change the maximum.
        cells = send(real.flatten().cumsum(0) - 1, device)
        pooled = hidden.index_select(0, cells).view(*real.shape, -1).max(dim=1).values
        return self.on_sphere(functional.relu(pooled.float() + self.bias))

    def embed(self, sentences: Sequence[TokenStates]) -> Tensor:
        """`forward` for any number of sentences, without gradients."""
        device = self.bias.device
        outputs = torch.empty(len(sentences), len(self.bias), device=device)
        with torch.no_grad(), autocast(device):
            for indices in length_batches(sentences, device):
                outputs[indices] = self([sentences[index] for index in indices])
        return outputs


def distances(points: Tensor, prototypes: Tensor) -> Tensor:
    """(rows, size) and (relations, size) -> (rows, relations)."""
    with torch.autocast(points.device.type, enabled=False):
        squares = points.square().sum(dim=1, keepdim=True) + prototypes.square().sum(dim=1)
        return squares - 2 * points @ prototypes.T


@dataclass(frozen=True)
class MergedPrototypes:
    """The `base` and `novel` prototypes, each (relations, size), of section 3.4.2.

    A row lies on average (n + 1) / n times as far from the mean of n others as from its
    relation's true centre. Distances to the novel prototypes, of `shots` rows each, are corrected
    for that; the paper leaves it to the MetaCNN, which frozen token states do not teach it.
    Without `align`, a query's two embeddings count equally.
    """

    base: Tensor
    novel: Tensor
    shots: Tensor | int
    align: bool

    @property
    def correction(self) -> Tensor:
        return self.novel.new_ones(len(self.novel)) * self.shots / (self.shots + 1)

    def merge(self, base: Tensor, novel: Tensor) -> Tensor:
        """Eq. 5 to 8: one embedding from each query's `base` and `novel` one, all (rows, size)."""
        if not len(self.novel) or not len(self.base):
            return base if len(self.base) else novel
        if not self.align:
            return (base + novel) / 2
        with torch.autocast(base.device.type, enabled=False):
            alpha = (-distances(base, self.base)).softmax(dim=1)
            beta = (-distances(novel, self.novel) * self.correction).softmax(dim=1)
            base_misfit = (base - alpha @ self.base).square().sum(dim=1)
            novel_misfit = (novel - beta @ self.novel).square().sum(dim=1) * (
                beta @ self.correction
            )
        weight = (novel_misfit - base_misfit).sigmoid()[:, None]
        return weight * base + (1 - weight) * novel

    def logits(self, base: Tensor, novel: Tensor) -> Tensor:
        """Eq. 9, over the base relations and then the novel ones, (rows, relations)."""
        query = self.merge(base, novel)
        parts = [distances(query, self.base), distances(query, self.novel) * self.correction]
        return -torch.cat(parts, dim=1)


def triplet_loss(queries: Tensor, labels: Tensor, prototypes: Tensor, margin: float) -> Tensor:
    """Eq. 10. Each novel prototype takes its furthest query and the nearest of the others."""
    spread = distances(queries, prototypes)
    own = labels[:, None] == torch.arange(len(prototypes), device=labels.device)
    positive = spread.masked_fill(~own, -math.inf).amax(dim=0)
    negative = spread.masked_fill(own, math.inf).amin(dim=0)
    return functional.relu(margin + positive - negative).mean()
