"""Timing `predict` and cold encoding, at each precision, in turns with the peers."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import torch
from torch import nn

from ....corpora import Example
from ....task_nets import FeatureCache, Learner, RelationExtractor
from ....task_nets.encoders.bert.kernels import (
    Int8Product,
    Prepacked,
    prepacked_works,
    rounded_product,
)
from ....task_nets.encoders.featurizer import Encoding, Featurizer
from ....task_nets.hardware import Precision, compute_dtype, dtype_of
from ...train.estimate import seconds_of
from .peers import BATCH, Peer, openvino_peers, transformers_peer

SINGLE_SENTENCES = 30
# From text to result.
type Work = Callable[[Sequence[Example]], object]


def floating_precisions(device: torch.device) -> list[Precision]:
    return ["float32", "bfloat16"] if compute_dtype(device) == torch.bfloat16 else ["float32"]


def precisions_of(learner: Learner) -> list[Precision]:
    """From fp32 to the one that this machine picks."""
    return list(dict.fromkeys([*floating_precisions(learner.device), learner.featurizer.precision]))


def inference(
    learner: Learner, examples: Sequence[Example], rounds: int
) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, float]]]:
    """Sentences per second in bulk, and one at a time, by precision and then by contender."""
    encoder, device = learner.encoder, learner.device
    # Two relations make cache entries of the usual size, and a model with every part.
    examples = [replace(each, relation=str(number % 2)) for number, each in enumerate(examples)]
    trained = RelationExtractor.from_state(learner.without_cache(), learner.start(), 0)
    trained.learn(examples[: 2 * BATCH])

    def fed(peer: Peer) -> Work:
        return lambda rows: peer(learner.featurizer.tokenize(rows))

    precisions = precisions_of(learner)
    floating = [precision for precision in precisions if precision != "int8"]
    bulk: dict[tuple[str, str], Work] = {}
    for precision in precisions:
        ours = Learner.of(encoder, learner.recipe, device, None, precision)
        bulk[precision, "predict"] = RelationExtractor.from_state(ours, trained.state, 0).predict
        bulk[precision, "cold encoding"] = partial(_encode_cold, ours)
        if precision in floating:
            bulk[precision, "transformers"] = fed(transformers_peer(encoder, device, precision))
    if device.type == "cpu":
        bulk |= {
            (p, "OpenVINO"): fed(peer) for p, peer in openvino_peers(encoder, floating).items()
        }

    def alone(work: Work) -> float:
        rows = examples[:SINGLE_SENTENCES]
        return 1 / median(seconds_of(partial(work, [row]), device) for row in rows)

    def together(work: Work) -> float:
        return len(examples) / seconds_of(partial(work, examples), device)

    for work in bulk.values():
        work(examples[:BATCH])  # weights are laid out, and kernels built, on first use
    single = {key: work for key, work in bulk.items() if key[1] in ("predict", "transformers")}
    return best_of(bulk, together, rounds), best_of(single, alone, rounds)


def inputs(
    learner: Learner, examples: Sequence[Example], rounds: int
) -> dict[str, dict[str, float]]:
    """Sentences per second of encoding, with one pair each, by precision and then by input."""
    rows, device = list({each.text: each for each in examples}.values()), learner.device
    contenders: dict[tuple[str, str], Work] = {
        (precision, form): Featurizer(learner.encoder, Encoding(form), device, None, precision).read
        for precision in precisions_of(learner)
        for form in ("shared", "prompt")
    }
    for work in contenders.values():
        work(rows[:BATCH])
    return best_of(
        contenders, lambda work: len(rows) / seconds_of(partial(work, rows), device), rounds
    )


def ceilings(learner: Learner) -> dict[str, float]:
    """Billions of operations per second in one large matrix product, by precision."""
    device, found = learner.device, {}
    linear, tokens = nn.Linear(768, 3072).requires_grad_(False), 1024
    for precision in precisions_of(learner):
        dtype = dtype_of(precision, device)
        inputs = torch.rand(tokens if device.type == "cpu" else 64 * tokens, 768, dtype=dtype)
        if precision == "int8":
            product = Int8Product(
                rounded_product(linear.weight.clone(), torch.zeros(768), linear.bias), dtype
            )
            inputs = (255 * inputs).to(torch.uint8)
        elif device.type == "cpu" and prepacked_works(dtype):
            product = Prepacked(linear, dtype, gelu=False)
        else:
            product, inputs = linear.to(device, dtype), inputs.to(device)
        seconds = min(seconds_of(partial(product, inputs), device) for _ in range(20))
        found[precision] = 2 * len(inputs) * linear.weight.numel() / seconds / 1e9
    return found


def _encode_cold(learner: Learner, examples: Sequence[Example]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        learner.featurizer.cache = FeatureCache(Path(folder))
        learner.featurizer.read(examples)
        learner.featurizer.cache = None


def best_of(
    contenders: Mapping[tuple[str, str], Work], rate: Callable[[Work], float], rounds: int
) -> dict[str, dict[str, float]]:
    """They take turns, so that a slow spell of the machine's falls on no one alone."""
    best: dict[str, dict[str, float]] = {}
    for _ in range(rounds):
        for (precision, name), work in contenders.items():
            rates = best.setdefault(precision, {})
            rates[name] = max(rates.get(name, 0), rate(work))
    return best
