"""Whether a GPU computes what the CPU does in fp32."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, cast, get_args
from unittest.mock import patch

import torch
from torch import Tensor

from ....corpora import Example
from ....task_nets import Encoder, RelationExtractor, get_recipe
from ....task_nets.encoders.featurizer import Encoding, Featurizer
from ....task_nets.encoders.tokenization import Input
from ....task_nets.hardware import PRECISION_VARIABLE, Precision
from . import workload

CPU = torch.device("cpu")
# Another row's features would be about 1.4 off.
FEATURE_LIMITS = {"float32": 0.02, "bfloat16": 0.15}
PROBABILITY_LIMIT, ANSWER_LIMIT = 0.05, 0.1
TAUGHT = workload.Shape(tasks=2, relations=2, rows=32)
# The paper's rates suit pretrained weights, and its epochs would keep the CPU busy.
CHANGES: dict[str, dict[str, Any]] = {
    "paper": {"learning_rate": 3e-4, "classifier_learning_rate": 1e-2}
    | {"epochs": 3, "widths": (128, 64, 64)}
}


@dataclass(frozen=True)
class Check:
    """A `difference` between the devices."""

    name: str
    difference: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.difference <= self.limit  # and so never for NaN


def usual_precision(encoder: Encoder, device: torch.device) -> Precision:
    return Featurizer(encoder, Encoding(), device, None).precision


def features(encoder: Encoder, device: torch.device, count: int) -> Iterator[Check]:
    """The worst row's error, as a share of how far rows lie from their mean."""
    examples = workload.demo_sentences()[:count]
    examples += workload.sentences(1, mentions=4)[0]
    examples.append(replace(examples[0], text=" ".join([examples[0].text] * 30)))
    precisions: list[Precision] = ["float32", usual_precision(encoder, device)]

    def read(form: Input, place: torch.device, precision: Precision) -> Tensor:
        featurizer = Featurizer(encoder, Encoding(form), place, None, precision)
        return cast(Tensor, featurizer.read(examples).inputs).float()

    for form in get_args(Input):
        exact = read(form, CPU, "float32")
        spread = (exact - exact.mean(dim=0)).norm(dim=1).mean()
        for precision in dict.fromkeys(precisions):
            error = (read(form, device, precision) - exact).norm(dim=1).max() / spread
            yield Check(f"{form} features in {precision}", float(error), FEATURE_LIMITS[precision])


def answers(encoder: Encoder, device: torch.device, name: str) -> Iterator[Check]:
    """A recipe learns the same tasks on each device, and each model is opened on the other."""
    recipe, tasks = get_recipe(name, **CHANGES.get(name, {})), workload.stream(TAUGHT).tasks
    probe = [example for task in tasks for example in task.validation]

    def taught(place: torch.device, folder: str) -> Tensor:
        model = RelationExtractor(encoder.name, recipe, device=str(place))
        for task in tasks:
            model.learn(task.train)
        model.save(folder)
        return _probabilities(model, probe)

    def moved(place: torch.device, folder: str, own: Tensor) -> float:
        found = _probabilities(RelationExtractor.load(folder, str(place)), probe)
        return float((found - own).abs().amax(dim=1).mean())

    with tempfile.TemporaryDirectory() as from_gpu, tempfile.TemporaryDirectory() as from_cpu:
        on_gpu = taught(device, from_gpu)
        with _in_float32():
            on_cpu, to_cpu = taught(CPU, from_cpu), moved(CPU, from_gpu, on_gpu)
        to_gpu = moved(device, from_cpu, on_cpu)
    # Each device has its own random numbers, so only the answers are the same, not their scores.
    differing = float((on_gpu.argmax(dim=1) != on_cpu.argmax(dim=1)).float().mean())
    yield Check(f"{name}: answers that differ, trained on each", differing, ANSWER_LIMIT)
    yield Check(f"{name}: scores, saved on CUDA and loaded on the CPU", to_cpu, PROBABILITY_LIMIT)
    yield Check(f"{name}: scores, saved on the CPU and loaded on CUDA", to_gpu, PROBABILITY_LIMIT)


def _probabilities(model: RelationExtractor, rows: Sequence[Example]) -> Tensor:
    """(rows, relations)."""
    tops = (answer["top"] for answer in model.predict(rows, top_k=len(model.relations)))
    scores = ({each["relation"]: each["score"] for each in top} for top in tops)
    return torch.tensor([[row[name] for name in model.relations] for row in scores])


def _in_float32() -> AbstractContextManager[Any]:
    return patch.dict(os.environ, {PRECISION_VARIABLE: "float32"})
