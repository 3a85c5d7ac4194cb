"""A pretrained token classifier, which runs in our own layers if it is built like BERT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..encoders.bert.freezing import frozen_layers
from ..encoders.bert.precision import pick_precision
from ..encoders.bert.transformer import Packing
from ..encoders.bert.weights import bert_settings
from ..encoders.loading import Encoder, load_encoder
from ..encoders.loading.hub import fetched
from ..encoders.loading.pretrained import UNUSED_POSITIONS, USUAL_POSITIONS
from ..encoders.loading.vocabulary import read_vocabulary, tokenizer_of
from ..encoders.reference_sentences import REFERENCE_SENTENCES
from ..encoders.tokenization import Tokenizer
from ..errors import EncoderError
from ..hardware import asked_precision, dtype_of

# From sentences' ids, each (length,), to their logits end to end, (tokens, tags).
type Forward = Callable[[Sequence[Tensor]], Tensor]


@dataclass(frozen=True)
class TokenClassifier:
    tokenizer: Tokenizer
    tags: Sequence[str]
    logits: Forward


def load_token_classifier(name: str, device: torch.device) -> TokenClassifier:
    """By hub name or from a folder. No code of its own is run."""
    try:
        tokenizer, model = fetched(name, partial(_read, name))
    except EncoderError as error:
        raise EncoderError(str(error).replace("the encoder", "the tagger", 1)) from error
    tags = [model.config.id2label[number] for number in range(model.config.num_labels)]
    if device.type == "cpu" and bert_settings(model.base_model):
        return TokenClassifier(tokenizer, tags, _packed(load_encoder(name), model.classifier))
    return TokenClassifier(tokenizer, tags, partial(_padded, model.to(device)))


def _read(name: str, **source: Any) -> tuple[Tokenizer, Any]:
    from transformers import AutoModelForTokenClassification

    if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
        raise OSError("there is no such folder.")
    with torch.random.fork_rng(devices=[]):  # missing weights are drawn at random
        model, report = AutoModelForTokenClassification.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **source
        )
    if missing := report["missing_keys"]:
        raise EncoderError(
            f"The tagger {name} is no token classifier: it has no weights for {min(missing)}."
        )
    positions = getattr(model.config, "max_position_embeddings", USUAL_POSITIONS)
    sizes = len(model.get_input_embeddings().weight), min(positions, USUAL_POSITIONS)
    vocabulary = read_vocabulary(name, True, **source)
    return tokenizer_of(vocabulary, sizes[0], sizes[1] - UNUSED_POSITIONS, True), model


def _packed(encoder: Encoder, head: torch.nn.Module) -> Forward:
    host = torch.device("cpu")
    precision = pick_precision(asked_precision(), encoder, host, shared=True)
    samples = encoder.tokenizer.encode(REFERENCE_SENTENCES, "prompt", encoder.tokenizer.max_tokens)
    layers = frozen_layers(encoder, encoder.depth, host, precision, samples)

    def logits(sentences: Sequence[Tensor]) -> Tensor:
        packing = Packing.of(list(map(len, sentences)), host)
        states = encoder.embeddings(torch.cat(list(sentences)), packing.positions)
        states = states.to(dtype_of(precision, host))
        for layer in layers:
            states = layer(states, packing)
        return head(states.float())

    return logits


def _padded(model: Any, sentences: Sequence[Tensor]) -> Tensor:
    ids = pad_sequence(list(sentences), True, model.config.pad_token_id or 0).to(model.device)
    real = torch.arange(ids.shape[1]) < torch.tensor(list(map(len, sentences)))[:, None]
    real = real.to(model.device)
    return model(input_ids=ids, attention_mask=real.long()).logits[real]
