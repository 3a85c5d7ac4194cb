"""IncreProtoNet's instance encoder and its equations. Distances are squared Euclidean."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .hardware import autocast, send
from .stack import length_batches
from .tokenization import Sentence
from .transformer import dropout

WINDOW = 3
# Tokens further than this from a landmark share one position embedding.
REACH = 20
LANDMARKS = 3
DROPOUT = 0.2


class InstanceEncoder(nn.Module):
    """Eq. 2 and 3: token and position embeddings, a convolution, and max pooling."""

    def __init__(self, width: int, filters: int, position_size: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(LANDMARKS * (2 * REACH + 1), position_size))
        self.kernel = nn.Parameter(torch.zeros(WINDOW * filters, width + LANDMARKS * position_size))
        self.bias = nn.Parameter(torch.zeros(filters))

    @torch.no_grad()
    def reset(self, generator: torch.Generator) -> None:
        bound = (WINDOW * self.kernel.shape[1]) ** -0.5
        self.kernel.uniform_(-bound, bound, generator=generator)
        self.positions.normal_(generator=generator)

    def forward(
        self, batch: Sequence[Sentence], generator: torch.Generator | None = None
    ) -> Tensor:
        """Sentences of token vectors -> (sentences, filters). Dropout needs a generator."""
        device = self.bias.device
        lengths = torch.tensor([len(sentence.tokens) for sentence in batch])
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

        tokens = dropout(send(torch.cat([s.tokens for s in batch]), device), DROPOUT, generator)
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
        return functional.relu(pooled.float() + self.bias)

    def embed(self, sentences: Sequence[Sentence]) -> Tensor:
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


def merged(
    base: Tensor, novel: Tensor, base_prototypes: Tensor, novel_prototypes: Tensor, align: bool
) -> Tensor:
    """Eq. 5 to 8: one embedding from each query's `base` and `novel` one, all (rows, size).

    Without `align`, both count equally.
    """
    if not len(novel_prototypes) or not len(base_prototypes):
        return base if len(base_prototypes) else novel
    if not align:
        return (base + novel) / 2

    def misfit(queries: Tensor, prototypes: Tensor) -> Tensor:
        attention = (-distances(queries, prototypes)).softmax(dim=1)
        with torch.autocast(queries.device.type, enabled=False):
            return (queries - attention @ prototypes).square().sum(dim=1, keepdim=True)

    weight = (misfit(novel, novel_prototypes) - misfit(base, base_prototypes)).sigmoid()
    return weight * base + (1 - weight) * novel


def merged_logits(
    base: Tensor, novel: Tensor, base_prototypes: Tensor, novel_prototypes: Tensor, align: bool
) -> Tensor:
    """Eq. 9: logits over the base relations, then the novel ones, (rows, relations)."""
    query = merged(base, novel, base_prototypes, novel_prototypes, align)
    return -distances(query, torch.cat([base_prototypes, novel_prototypes]))


def triplet_loss(queries: Tensor, labels: Tensor, prototypes: Tensor, margin: float) -> Tensor:
    """Eq. 10. Each novel prototype anchors its furthest query and the nearest of the others."""
    spread = distances(queries, prototypes)
    own = labels[:, None] == torch.arange(len(prototypes), device=labels.device)
    positive = spread.masked_fill(~own, -math.inf).amax(dim=0)
    negative = spread.masked_fill(own, math.inf).amin(dim=0)
    return functional.relu(margin + positive - negative).mean()
