"""BERT's layers over packed batches, in which padding never reaches a linear layer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...hardware import send
from ...tensors import Tensors, affine, nested
from ..batching import PADDING, SPARE_CELLS, rectangles
from .kernels import trains_faster


@dataclass(frozen=True)
class Packing:
    """Where the sentences of a batch lie among its packed tokens.

    Attention needs rectangles, so neighbours of like length form a group. `padded` is the packed
    index of each cell of each rectangle, `masks` marks the real cells, (sentences, 1, 1, longest)
    per group, and `packed` leads from the cells back to the tokens. Where a cell may not attend to
    all of its sentence, `sights` mark those that it may, (sentences, 1, longest, longest).
    """

    positions: Tensor
    padded: Tensor
    packed: Tensor
    masks: list[Tensor]
    sights: list[Tensor] | None = None

    @property
    def exact(self) -> bool:
        """Whether no cell is padding."""
        return len(self.padded) == len(self.packed)

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device, training: bool = False) -> Packing:
        """Lay out sentences, best given longest first. Nothing here waits for the device."""
        groups: list[list[int]] = []
        if device.type == "cpu":  # it pads only in training
            for length in lengths:
                if groups and length * (PADDING if training else 1) >= groups[-1][0]:
                    groups[-1].append(length)
                else:
                    groups.append([length])
        else:
            groups = [list(lengths[run]) for run in rectangles(lengths, SPARE_CELLS[device.type])]
        masks = [torch.arange(max(group)) < torch.tensor(group)[:, None] for group in groups]
        real = torch.cat([mask.flatten() for mask in masks])
        return cls(
            send(torch.cat([mask.nonzero()[:, 1] for mask in masks]), device),
            send(real.cumsum(0) - 1, device),
            send(real.nonzero()[:, 0], device),
            [send(mask[:, None, None], device) for mask in masks],
        )

    def hiding(self, starts: Tensor) -> Packing:
        """Each sentence's tokens from one of the `starts` on are hidden from those before."""
        sights, starts = [], send(starts, self.positions.device)
        for mask, own in zip(self.masks, starts.split([*map(len, self.masks)]), strict=True):
            before = torch.arange(mask.shape[-1], device=mask.device) < own[:, None, None, None]
            sights.append(mask & (before | ~before.mT))
        return replace(self, sights=sights)


def joined(parts: list[Tensor]) -> Tensor:
    """`torch.cat`, without its copy of a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def dropout(values: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Dropout from the caller's generator, and none without one. Each draw serves four values."""
    if generator is None or not rate:
        return values
    draws = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64, device=values.device)
    draws = draws.random_(-(2**63), None, generator=generator).view(torch.int16)
    kept = draws[: values.numel()].view(values.shape) >= int((rate - 0.5) * 2**16)
    return values * kept.to(values.dtype).div_(1 - rate)


def normalize(norm: nn.LayerNorm, states: Tensor) -> Tensor:
    """Layer normalization at the precision of `states`, though its parameters may be fp32."""
    if states.device.type == "cpu" or norm.weight.dtype == states.dtype:
        return norm(states)
    return norm(states.float()).to(states.dtype)


def marker_vectors(width: int) -> Tensor:
    return 0.02 * torch.randn(4, width, generator=torch.Generator().manual_seed(0))


def word_vectors(
    ids: Tensor, look_up: Callable[[Tensor], Tensor], words: int, markers: Tensor
) -> Tensor:
    """Ids past the vocabulary's `words` are the four entity markers."""
    marked = functional.embedding((ids - words).clamp(min=0), markers)
    return torch.where(ids[..., None] < words, look_up(ids.clamp(max=words - 1)), marked)


class Embeddings(nn.Module):
    """Word, position and segment vectors, and those of the entity markers."""

    def __init__(self, words: Tensor, positions: Tensor, norm: nn.LayerNorm, rate: float) -> None:
        super().__init__()
        self.words = nn.Parameter(words)
        self.positions = nn.Parameter(positions)
        self.markers = nn.Parameter(marker_vectors(words.shape[1]))
        self.norm, self.rate = norm, rate

    def forward(
        self, ids: Tensor, positions: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Both (tokens,) -> (tokens, width)."""
        sparse = self.words.is_cpu  # a GPU would have the host wait for a sparse gradient
        look_up = partial(functional.embedding, weight=self.words, sparse=sparse)
        vectors = word_vectors(ids, look_up, len(self.words), self.markers)
        vectors = vectors + functional.embedding(positions, self.positions)
        return dropout(self.norm(vectors), self.rate, generator)

    def saved(self) -> Tensors:
        own = {"words": self.words, "positions": self.positions, "markers": self.markers}
        return own | nested({"norm": affine(self.norm)})


class EncoderLayer(nn.Module):
    """One post-norm transformer layer, as BERT, DistilBERT and RoBERTa share it."""

    def __init__(
        self,
        linears: Mapping[str, nn.Module],
        activation: nn.Module,
        norms: Sequence[nn.LayerNorm],
        heads: int,
        rates: tuple[float, float],
    ) -> None:
        """`linears` are projection (query, key and value in one), output, up and down.

        `rates` are the dropout of attention and of states.
        """
        super().__init__()
        self.linear, self.activation = nn.ModuleDict(linears), activation
        self.attention_norm, self.output_norm = norms
        self.heads = heads
        self.attention_rate, self.rate = rates

    def forward(
        self,
        states: Tensor,
        packing: Packing,
        generator: torch.Generator | None = None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """(tokens, width) -> the same, or only the `wanted` tokens."""
        mixed = self.mixed(self.projected(states), packing, generator)
        if wanted is not None:
            mixed, states = mixed.index_select(0, wanted), states.index_select(0, wanted)
        return self.finished(states, mixed, generator)

    def projected(self, states: Tensor) -> Tensor:
        """Each token's query, key and value, (tokens, 3 * width)."""
        return self._product("projection", states)

    def mixed(
        self, projected: Tensor, packing: Packing, generator: torch.Generator | None = None
    ) -> Tensor:
        """Attention within each sentence, (tokens, width)."""
        exact, mixed = packing.exact, []
        cells = projected if exact else projected.index_select(0, packing.padded)
        groups = cells.split([mask.numel() for mask in packing.masks])
        unmasked = exact and not packing.sights
        for group, mask in zip(groups, packing.sights or packing.masks, strict=True):
            query, key, value = group.view(len(mask), mask.shape[-1], -1).chunk(3, dim=2)
            mixed.append(self.attend(query, key, value, None if unmasked else mask, generator))
        return joined(mixed) if exact else joined(mixed).index_select(0, packing.packed)

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Each (sentences, cells, width) -> (the query's cells in all, width)."""
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (query, key, value)
        )
        # The fused kernel is slow in a CPU's bf16, and its dropout draws from the global generator.
        if generator is None and (query.is_cuda or query.dtype == torch.float32):
            mixed = functional.scaled_dot_product_attention(query, key, value, mask)
        else:
            query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
            scores = (query @ key.mT).float().mul_(query.shape[-1] ** -0.5)
            scores = scores if mask is None else scores.masked_fill_(~mask, -math.inf)
            weights = scores.softmax(dim=-1).to(value.dtype)
            mixed = dropout(weights, self.attention_rate, generator) @ value
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1)

    def finished(
        self, states: Tensor, mixed: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """All that follows attention, which takes each token on its own."""
        states = (
            dropout(self._product("output", mixed), self.rate, generator).to(states).add_(states)
        )
        states = normalize(self.attention_norm, states)
        change = self._product("down", self.activation(self._product("up", states)))
        return normalize(
            self.output_norm, dropout(change, self.rate, generator).to(states).add_(states)
        )

    def saved(self) -> Tensors:
        names = ("projection", "output", "up", "down")
        parts = {f"linear.{name}": self.linear[name] for name in names}
        parts |= {"attention_norm": self.attention_norm, "output_norm": self.output_norm}
        return nested({name: affine(part) for name, part in parts.items()})

    def _product(self, name: str, inputs: Tensor) -> Tensor:
        """In fp32 on a CPU, training goes through oneDNN where that pays."""
        full = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        training = inputs.is_cpu and inputs.requires_grad
        if full and training and trains_faster(len(self.output_norm.weight)):
            return self.linear[name](inputs.to_mkldnn()).to_dense()
        return self.linear[name](inputs)
