"""Loading a pretrained encoder, by hub name or from a folder."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ...errors import EncoderError
from ..bert.transformer import Embeddings, EncoderLayer
from ..tokenization import Tokenizer
from .hub import fetched

DEFAULT_ENCODER = "google-bert/bert-base-uncased"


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
ARCHITECTURES = {"bert": BERT, "distilbert": DISTILBERT, "roberta": BERT, "xlm-roberta": BERT}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Pretrained weights, in fp32 on the CPU. They never change: what trains is a copy.

    `digest` is a SHA-256 of the weights and the tokenizer.
    """

    name: str
    revision: str | None
    digest: str
    tokenizer: Tokenizer
    embeddings: Embeddings
    layers: tuple[EncoderLayer, ...]

    @property
    def width(self) -> int:
        return self.embeddings.words.shape[1]

    def identity(self) -> dict[str, str | None]:
        """What a saved model records in place of the weights."""
        return {"name": self.name, "revision": self.revision, "hash": self.digest}


def load_same_encoder(identity: dict[str, Any], moved_to: str | Path | None) -> Encoder:
    """The encoder of that `identity()`, from where it was or where it has `moved_to`."""
    name = str(moved_to or identity["name"])
    encoder = load_encoder(name, identity["revision"] if name == identity["name"] else None)
    if encoder.digest != identity["hash"]:
        raise EncoderError(
            f"The encoder {encoder.name} is not the one that the model was trained on: its "
            f"weights or its vocabulary differ from what {identity['name']} had then."
        )
    return encoder


def load_encoder(name: str | Path = DEFAULT_ENCODER, revision: str | None = None) -> Encoder:
    """Load BERT, DistilBERT or RoBERTa. The network is used only if its files are not here."""
    name = str(Path(name).resolve() if Path(name).is_dir() else name)
    if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
        raise EncoderError(f"There is no encoder folder {name}. If it has moved, give --encoder.")
    return fetched(name, partial(_load, name, revision=revision))


def _load(name: str, **source: Any) -> Encoder:
    from transformers import AutoConfig, AutoModel, AutoTokenizer
    from transformers.utils.hub import cached_file

    config = AutoConfig.from_pretrained(name, trust_remote_code=False, **source)
    architecture = ARCHITECTURES.get(config.model_type)
    if (
        architecture is None
        or getattr(config, architecture.activation) != "gelu"
        or getattr(config, "position_embedding_type", "absolute") != "absolute"
        or getattr(config, "is_decoder", False)
    ):
        raise EncoderError(
            f"The encoder {name} (a {config.model_type} model) is not supported. Use BERT, "
            "DistilBERT, RoBERTa or XLM-RoBERTa, with GELU and absolute positions."
        )
    # transformers draws from the global generator for the parts that we do not use.
    with torch.random.fork_rng(devices=[]):
        model, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **source
        )
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise OSError(f"it has no weights for {min(missing)}.")
    vocabulary = AutoTokenizer.from_pretrained(name, **source)
    if len(vocabulary) <= len(vocabulary.all_special_ids) or vocabulary.mask_token_id is None:
        raise OSError("it has no tokenizer files, or no mask token.")

    rates = (getattr(config, architecture.rates[0]), getattr(config, architecture.rates[1]))
    embeddings = _embeddings(model.embeddings, config, rates[1]).requires_grad_(False)
    layers = tuple(
        EncoderLayer(
            _fused([layer.get_submodule(path) for path in architecture.linears]),
            nn.GELU(),
            [layer.get_submodule(path) for path in architecture.norms],
            config.num_attention_heads,
            rates,
        ).requires_grad_(False)
        for layer in model.get_submodule(architecture.layers)
    )
    tokenizer = Tokenizer(vocabulary, len(embeddings.words), len(embeddings.positions))
    digest = hashlib.sha256(tokenizer.signature().encode())
    for key, weights in sorted(model.named_parameters()):
        if not key.startswith("pooler."):
            digest.update(weights.detach().contiguous().numpy().data)
    # In the hub's cache, a revision's files lie in a folder named after it.
    folder = Path(str(cached_file(name, "config.json", **source))).parent
    revision = None if Path(name).is_dir() else folder.name
    return Encoder(name, revision, digest.hexdigest(), tokenizer, embeddings, layers)


def _fused(linears: list[nn.Linear]) -> dict[str, nn.Linear]:
    *projections, output, up, down = linears
    projection = nn.Linear(up.in_features, 3 * up.in_features, device="meta")
    projection.weight = nn.Parameter(torch.cat([each.weight for each in projections]))
    projection.bias = nn.Parameter(torch.cat([each.bias for each in projections]))
    return {"projection": projection, "output": output, "up": up, "down": down}


def _embeddings(source: Any, config: Any, rate: float) -> Embeddings:
    positions = source.position_embeddings.weight.detach()
    if "roberta" in config.model_type:
        positions = positions[config.pad_token_id + 1 :]
    if isinstance(segments := getattr(source, "token_type_embeddings", None), nn.Embedding):
        positions = positions + segments.weight.detach()[0]
    return Embeddings(source.word_embeddings.weight.detach(), positions, source.LayerNorm, rate)
