"""Any text encoder, frozen, through transformers' own forward pass."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from ..hardware import send
from .batching import BATCH_TOKENS, Table, cells_of, rectangles, starts_of
from .bert.shared_pass import ReadTexts
from .bert.transformer import marker_vectors, word_vectors
from .pooling import Pooling, Shares
from .tokenization import Sentence

# Here padding passes through every linear layer, so there is little of it.
PADDING, SPARE_SHARE = 1.2, 1 / 32
# transformers hands back the states of all layers, which take the room.
MOST_CELLS = 8192


@dataclass(frozen=True, eq=False)
class Plain:
    """One of transformers' models. It `pads` if padding leaves the other tokens as they were."""

    model: Any
    width: int
    depth: int
    pads: bool

    @classmethod
    @torch.no_grad()
    def tried(cls, model: Any, ids: Sequence[int]) -> Self | None:
        """From a trial on a few `ids`, or None if no token sees those that follow it."""
        one = torch.tensor([ids])
        found = _hidden(model, one, one >= 0)
        if len({each.shape for each in found[1:]}) != 1 or found[-1].shape[1] != len(ids):
            raise ValueError("its layers do not each give one state for each token.")
        last, changed = found[-1], torch.tensor([[*ids[:2], *ids[:1:-1]]])
        if _hidden(model, changed, changed >= 0)[-1][0, 1].equal(last[0, 1]):
            return None
        real = torch.arange(2 * len(ids))[None] < len(ids)
        padded = _hidden(model, one.repeat(1, 2), real)[-1][:, : len(ids)]
        pads = bool((padded - last).norm() < 1e-4 * last.norm())
        return cls(model.requires_grad_(False), last.shape[2], len(found) - 1, pads)

    @property
    def settings(self) -> str:
        return self.model.config.to_json_string()

    def __reduce__(self) -> tuple[Any, ...]:
        """transformers leaves hooks in a model that has run, and they cannot be pickled."""
        state = (self.model.config, self.model.state_dict(), self.width, self.depth, self.pads)
        return _rebuilt, (type(self.model), *state)


def _rebuilt(kind: Any, config: Any, weights: dict[str, Tensor], *found: Any) -> Plain:
    with torch.random.fork_rng(devices=[]):
        model = kind(config)
    model.load_state_dict(weights, assign=True)
    return Plain(model.eval().requires_grad_(False), *found)


def _hidden(model: Any, ids: Tensor, real: Tensor, markers: Tensor | None = None) -> list[Tensor]:
    """The states after each layer, from the embeddings on, each (sentences, longest, width)."""
    ids = ids.masked_fill(~real, getattr(model.config, "pad_token_id", None) or 0)
    if markers is None:
        inputs = {"input_ids": ids}
    else:
        words = model.get_input_embeddings()
        inputs = {"inputs_embeds": word_vectors(ids, words, len(words.weight), markers)}
    options = {"output_hidden_states": True, "return_dict": True}
    return model(**inputs, attention_mask=real.long(), **options).hidden_states


class PlainPass:
    """What a frozen `Stack` and a `SharedPass` give, as the mean over the `pooled` layers.

    A text is read once for its own parts, but each prompt is read together with its text.
    """

    def __init__(
        self,
        plain: Plain,
        pooled: Sequence[int],
        pooling: Pooling,
        dtype: torch.dtype,
        device: torch.device,
    ) -> None:
        self.model = plain.model if device.type == "cpu" else copy.deepcopy(plain).model.to(device)
        self.pads, self.pooled, self.pooling = plain.pads, pooled, pooling
        self.dtype, self.device, self.markers = dtype, device, None
        if pooling.markers:
            width = self.model.get_input_embeddings().weight.shape[1]
            self.markers = send(marker_vectors(width), device)

    def __call__(self, sentences: Sequence[Sentence]) -> Tensor:
        """The pooled parts, (sentences, parts, width)."""
        table = Table.of(sentences)
        shares = Shares.of(
            self.pooling.weights, table.landmarks, table.starts, table.lengths, self.device
        )
        return shares(self._states(table, self.pooled))

    def states(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """The last pooled layer's states of each sentence, (length, width)."""
        table = Table.of(sentences)
        states = self._states(table, self.pooled[-1:]).to(self.dtype)
        return list(states.split(table.lengths.tolist()))

    def texts(self, texts: Table) -> ReadTexts:
        return ReadTexts(self._states(texts, self.pooled))

    def readouts(self, read: ReadTexts, starts: Tensor, pairs: Table) -> Tensor:
        masks = starts_of(pairs.lengths) + pairs.landmark("readout")
        return self._states(pairs, self.pooled).index_select(0, send(masks, self.device))

    def _states(self, table: Table, layers: Sequence[int]) -> Tensor:
        """The mean over those `layers`, (tokens, width)."""
        most, found = min(MOST_CELLS, BATCH_TOKENS[self.device.type]), []
        spare, padding = (int(SPARE_SHARE * most), PADDING) if self.pads else (0, 1)
        for run in rectangles(table.lengths.tolist(), spare, padding, most):
            cells, real = cells_of(table.starts[run], table.lengths[run])
            kept = send(real.flatten().nonzero()[:, 0], self.device)
            ids, real = send(table.ids[cells], self.device), send(real, self.device)
            with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
                hidden = _hidden(self.model, ids, real, self.markers)
            mean = torch.stack([hidden[number].float() for number in layers]).mean(dim=0)
            found.append(mean.flatten(0, 1).index_select(0, kept))
        return torch.cat(found)
