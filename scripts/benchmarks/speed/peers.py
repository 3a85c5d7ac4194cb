"""The other ways to run BERT that `benchmark speed` times. They get our token ids."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ....corpora import Example
from ....task_nets import Encoder
from ....task_nets.encoders.tokenization import Landmarks, Sentence

BATCH = 32
type Peer = Callable[[Sequence[Sentence]], object]


def pretrained(encoder: Encoder, device: torch.device) -> Any:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(encoder.name, revision=encoder.revision, dtype=torch.float32)
    model.use_kernels = False  # or on a GPU, train() and eval() would fetch code from the hub
    return model.to(device)


def padded(model: Any, batch: Sequence[Sentence]) -> dict[str, Tensor]:
    ids = pad_sequence([sentence.ids for sentence in batch], batch_first=True, padding_value=-1)
    ids = ids.to(model.device)
    known = ids.masked_fill(ids < 0, model.config.pad_token_id)
    return {"input_ids": known, "attention_mask": (ids >= 0).long()}


def _sorted_batches(model: Any, sentences: Sequence[Sentence]) -> Iterator[dict[str, Tensor]]:
    ordered = sorted(sentences, key=lambda sentence: len(sentence.ids))
    size = BATCH if model.device.type == "cpu" else 16 * BATCH
    return (padded(model, ordered[start : start + size]) for start in range(0, len(ordered), size))


def bare_sentences(encoder: Encoder, examples: Sequence[Example]) -> list[Sentence]:
    """Each of their texts once, with no prompt and no mentions."""
    tokenizer, texts = encoder.tokenizer, list(dict.fromkeys(each.text for each in examples))
    encodings = tokenizer.backend.encode_batch_fast(texts, add_special_tokens=False)
    ids = ([tokenizer.start, *e.ids[: tokenizer.max_tokens - 2], tokenizer.end] for e in encodings)
    nowhere = Landmarks(0, 0, 0, 0, 0, 0)
    return [Sentence(torch.from_numpy(np.array(each, np.int64)), nowhere) for each in ids]


def can_quantize(device: torch.device) -> bool:
    """Whether PyTorch's dynamic int8, which it has deprecated, is there for the device."""
    has_engine = torch.backends.quantized.engine != "none"
    return device.type == "cpu" and find_spec("torch.ao.quantization") is not None and has_engine


def transformers_peer(encoder: Encoder, device: torch.device, precision: str) -> Peer:
    model = pretrained(encoder, device)
    if precision == "int8":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from torch.ao import quantization

            model = quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)
    else:
        model = model.to(getattr(torch, precision))

    @torch.inference_mode()
    def run(sentences: Sequence[Sentence]) -> None:
        for batch in _sorted_batches(model, sentences):
            model(**batch)

    return run


def openvino_peers(encoder: Encoder, precisions: Sequence[str]) -> dict[str, Peer]:
    """One per precision, or none where OpenVINO is not installed."""
    if find_spec("openvino") is None:
        return {}
    # Importing OpenVINO reports to Intel, unless its telemetry package cannot be imported.
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None
    model = pretrained(encoder, torch.device("cpu"))
    example = {
        "input_ids": torch.ones(2, 8).long(),
        "attention_mask": torch.ones(2, 8).tril(4).long(),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the libraries' own deprecations
        import openvino

        any_size = dict.fromkeys(example, (torch.export.Dim.DYNAMIC,) * 2)
        program = torch.export.export(model, (), example, dynamic_shapes=any_size)
        graph = openvino.convert_model(program)

    def peer(precision: str) -> Peer:
        settings = {
            "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "PERFORMANCE_HINT": "THROUGHPUT",
        }
        queue = openvino.AsyncInferQueue(openvino.Core().compile_model(graph, "CPU", settings))

        def run(sentences: Sequence[Sentence]) -> None:
            for batch in _sorted_batches(model, sentences):
                queue.start_async({name: tensor.numpy() for name, tensor in batch.items()})
            queue.wait_all()

        return run

    return {precision: peer(precision) for precision in precisions}
