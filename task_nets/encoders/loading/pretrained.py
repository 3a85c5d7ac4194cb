"""An encoder's files, read through transformers."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import EncoderError
from ..bert.weights import Bert, bert_settings
from ..plain_pass import Plain
from .encoder import Encoder
from .hub import first_line
from .vocabulary import read_vocabulary, tokenizer_of

# For a model that names no limit of its own.
USUAL_POSITIONS = 512
# Those that count like RoBERTa never use their first two positions.
UNUSED_POSITIONS = 2
DECODER = "it is a decoder, whose tokens cannot see those that follow them"


def read_pretrained(name: str, mends: bool, **source: Any) -> Encoder:
    """`mends` is for `read_vocabulary`, and `source` for transformers."""
    from transformers import AutoConfig
    from transformers.utils.hub import cached_file

    config = AutoConfig.from_pretrained(name, trust_remote_code=False, **source)
    if fault := _fault(config):
        raise _unsupported(name, config, fault)
    vocabulary = read_vocabulary(name, mends, **source)
    model = _model(name, **source)
    words = len(model.get_input_embeddings().weight)
    if settings := bert_settings(model):
        ours = Bert(settings, {n: w.detach() for n, w in _weights(model)})
        tokenizer = tokenizer_of(vocabulary, words, len(ours.embeddings.positions), mends)
    else:
        positions = getattr(config, "max_position_embeddings", 0)
        positions = positions - UNUSED_POSITIONS if positions > 0 else USUAL_POSITIONS
        tokenizer = tokenizer_of(vocabulary, words, positions, mends)
        start, end, mask, _ = tokenizer.special
        ours = Plain.tried(model, [start, *tokenizer.stop, mask, *tokenizer.stop, end])
        if ours is None:
            raise _unsupported(name, config, DECODER)

    digest = hashlib.sha256(tokenizer.signature().encode())
    for _, weights in _weights(model):
        digest.update(weights.detach().contiguous().numpy().data)
    # In the hub's cache, a revision's files lie in a folder named after it.
    folder = Path(str(cached_file(name, "config.json", **source))).parent
    revision = None if Path(name).is_dir() else folder.name
    return Encoder(name, revision, digest.hexdigest(), tokenizer, ours)


def _weights(model: Any) -> list[tuple[str, Tensor]]:
    return sorted(each for each in model.named_parameters() if not each[0].startswith("pooler."))


def _fault(config: Any) -> str | None:
    """Why this is no encoder of ours, as far as can be told before its weights are downloaded."""
    from transformers.models.auto import modeling_auto as auto

    if getattr(config, "is_encoder_decoder", False):
        return "it is an encoder-decoder"
    only_generates = (
        config.model_type in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and config.model_type not in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        and not getattr(config, "use_bidirectional_attention", False)
    )
    if getattr(config, "is_decoder", only_generates):
        return DECODER
    if not hasattr(config, "vocab_size"):
        return "it does not read text alone"
    # transformers no longer has BERT's relative positions, and would silently leave them out.
    if str(getattr(config, "position_embedding_type", "")).startswith("relative_key"):
        return "transformers has dropped its kind of relative positions"
    return None


def _unsupported(name: str, config: Any, fault: str) -> EncoderError:
    return EncoderError(
        f"The encoder {name} (a {config.model_type} model) is not supported: {fault}. "
        "Use a text encoder, such as BERT, RoBERTa, ModernBERT or DeBERTa."
    )


def _model(name: str, **source: Any) -> Any:
    from transformers import AutoModel

    options = {"output_loading_info": True, "ignore_mismatched_sizes": True}
    try:
        # transformers draws from the global generator for the parts that we do not use.
        with torch.random.fork_rng(devices=[]):
            model, report = AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, **options, **source
            )
    except MemoryError, ImportError:
        raise
    except Exception as error:  # torch.load has many ways to fail, and none says this
        raise OSError(f"its weights are missing or damaged ({first_line(error)})") from error
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise OSError(f"it has no weights for {min(missing)}.")
    for key, stored, expected in sorted(report["mismatched_keys"]):
        if not key.startswith("pooler."):
            raise OSError(
                f"its config.json does not fit its weights: {key} has the shape {tuple(stored)}, "
                f"and settings such as vocab_size call for {tuple(expected)}."
            )
    return model
