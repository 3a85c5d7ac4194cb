"""BERT and its kin, from transformers' named weights to our own layers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ...tensors import Tensors
from .kernels import linear_of
from .transformer import Embeddings, EncoderLayer


@dataclass(frozen=True)
class Architecture:
    """Where transformers keeps the parts of an `EncoderLayer`, and its names for the settings."""

    layers: str
    linears: tuple[str, ...]
    norms: tuple[str, str]
    rates: tuple[str, str]
    activation: str


BERT = Architecture(
    "encoder.layer",
    (
        *(f"attention.self.{name}" for name in ("query", "key", "value")),
        *(f"{name}.dense" for name in ("attention.output", "intermediate", "output")),
    ),
    ("attention.output.LayerNorm", "output.LayerNorm"),
    ("attention_probs_dropout_prob", "hidden_dropout_prob"),
    "hidden_act",
)
DISTILBERT = Architecture(
    "transformer.layer",
    (*(f"attention.{name}_lin" for name in ("q", "k", "v", "out")), "ffn.lin1", "ffn.lin2"),
    ("sa_layer_norm", "output_layer_norm"),
    ("attention_dropout", "dropout"),
    "activation",
)
# Their positions begin after the padding token's id.
ROBERTAS = ("roberta", "xlm-roberta", "camembert")
ARCHITECTURES = dict.fromkeys(("bert", "electra", *ROBERTAS), BERT) | {"distilbert": DISTILBERT}


def bert_settings(model: Any) -> dict[str, Any] | None:
    """What a `Bert` needs of one of transformers' models, as JSON, or None if it is no BERT."""
    config = model.config
    architecture = ARCHITECTURES.get(config.model_type)
    if (
        architecture is None
        or getattr(config, architecture.activation) != "gelu"
        or hasattr(model, "embeddings_project")  # the small ELECTRA's
    ):
        return None
    return {
        "kind": config.model_type,
        "layers": config.num_hidden_layers,
        "heads": config.num_attention_heads,
        "rates": [getattr(config, name) for name in architecture.rates],
        "epsilon": model.embeddings.LayerNorm.eps,
        "first_position": config.pad_token_id + 1 if config.model_type in ROBERTAS else 0,
    }


@dataclass(frozen=True, eq=False)
class Bert:
    """Its parts lie over the `weights` themselves, and are put together only when needed."""

    settings: dict[str, Any]
    weights: Tensors

    def __reduce__(self) -> tuple[Any, ...]:
        return Bert, (self.settings, self.weights)

    @property
    def width(self) -> int:
        return self.embeddings.words.shape[1]

    @property
    def depth(self) -> int:
        return self.settings["layers"]

    @cached_property
    def embeddings(self) -> Embeddings:
        words = self.weights["embeddings.word_embeddings.weight"].float()
        positions = self.weights["embeddings.position_embeddings.weight"].float()
        positions = positions[self.settings["first_position"] :]
        if (segments := self.weights.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + segments[0].float()
        norm, rate = self._norm("embeddings.LayerNorm"), self.settings["rates"][1]
        return Embeddings(words, positions, norm, rate).requires_grad_(False)

    @cached_property
    def layers(self) -> tuple[EncoderLayer, ...]:
        def linears(number: int) -> dict[str, nn.Linear]:
            *projections, output, up, down = self._paths(number, self._architecture.linears)
            paths = {"projection": projections, "output": [output], "up": [up], "down": [down]}
            return {name: linear_of(*self._affine(*each)) for name, each in paths.items()}

        return tuple(self.layer(i, linears(i), nn.GELU()) for i in range(self.depth))

    def layer(
        self, number: int, linears: Mapping[str, nn.Module], activation: nn.Module
    ) -> EncoderLayer:
        """That layer, from 0, with other linear layers in place of its own."""
        norms = [self._norm(path) for path in self._paths(number, self._architecture.norms)]
        heads, rates = self.settings["heads"], tuple(self.settings["rates"])
        return EncoderLayer(linears, activation, norms, heads, rates)

    @property
    def _architecture(self) -> Architecture:
        return ARCHITECTURES[self.settings["kind"]]

    def _paths(self, number: int, names: tuple[str, ...]) -> list[str]:
        return [f"{self._architecture.layers}.{number}.{name}" for name in names]

    def _affine(self, *paths: str) -> list[Tensor]:
        """The weight and the bias of one module, or of several as one."""
        parts = ([self.weights[f"{path}.{name}"] for path in paths] for name in ("weight", "bias"))
        return [(torch.cat(each) if len(each) > 1 else each[0]).float() for each in parts]

    def _norm(self, path: str) -> nn.LayerNorm:
        weight, bias = (nn.Parameter(each, False) for each in self._affine(path))
        norm = nn.LayerNorm(len(weight), self.settings["epsilon"])
        norm.weight, norm.bias = weight, bias
        return norm
