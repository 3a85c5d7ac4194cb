"""BERT and its kin, from transformers' named weights to our own layers."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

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
    """What `Bert.of` needs of one of transformers' models, as JSON, or None if it is no BERT."""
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
    settings: dict[str, Any]
    embeddings: Embeddings
    layers: tuple[EncoderLayer, ...]

    @property
    def width(self) -> int:
        return self.embeddings.words.shape[1]

    @property
    def depth(self) -> int:
        return len(self.layers)

    @classmethod
    def of(cls, settings: dict[str, Any], weights: Tensors) -> Self:
        """Over the `weights` themselves, except where several make one matrix."""
        architecture, rates = ARCHITECTURES[settings["kind"]], tuple(settings["rates"])

        def affine(*paths: str) -> list[torch.Tensor]:
            parts = ([weights[f"{path}.{name}"] for path in paths] for name in ("weight", "bias"))
            return [(torch.cat(each) if len(each) > 1 else each[0]).float() for each in parts]

        def norm(path: str) -> nn.LayerNorm:
            weight, bias = (nn.Parameter(each, False) for each in affine(path))
            found = nn.LayerNorm(len(weight), settings["epsilon"])
            found.weight, found.bias = weight, bias
            return found

        def layer(path: str) -> EncoderLayer:
            *projections, output, up, down = (f"{path}.{name}" for name in architecture.linears)
            paths = {"projection": projections, "output": [output], "up": [up], "down": [down]}
            linears = {name: linear_of(*affine(*each)) for name, each in paths.items()}
            norms = [norm(f"{path}.{name}") for name in architecture.norms]
            return EncoderLayer(linears, nn.GELU(), norms, settings["heads"], rates)

        words = weights["embeddings.word_embeddings.weight"].float()
        positions = weights["embeddings.position_embeddings.weight"].float()
        positions = positions[settings["first_position"] :]
        if (segments := weights.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + segments[0].float()
        embeddings = Embeddings(words, positions, norm("embeddings.LayerNorm"), rates[1])
        layers = (layer(f"{architecture.layers}.{i}") for i in range(settings["layers"]))
        return cls(settings, embeddings.requires_grad_(False), tuple(layers))

    def parameters(self) -> list[nn.Parameter]:
        return [each for part in (self.embeddings, *self.layers) for each in part.parameters()]
