"""Tuning the encoder's top layers on one task, for recipes that keep statistics."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoders.backbones import TunedBackbone
from ...encoders.featurizer import Featurizer
from ...encoders.rows import Rows
from ...encoders.stack import Stack, longest_first
from ...hardware import send
from ...network.task_network import features_of
from ...network.training import descend, rise_and_fall
from ...seeds import derive_seed
from .drift import Drift, stride
from .memory import FeatureMemory

# The layers are tuned to tell apart the relations that bring this many rows, if two or more do.
TUNED_FROM_ROWS = 16
# Up to so many rows of a relation show where it lies before tuning, and how tuning moves it.
SAMPLE_ROWS = 48
MAX_EPOCHS = 2
BATCH_ROWS = 32
# Logits per unit of cosine. So few keep the loss from vanishing on an easy task.
SHARPNESS = 16.0
PROXY_RATE = 1e-3


def after_tuning(
    featurizer: Featurizer, memory: FeatureMemory, rows: Rows, most: int, rate: float
) -> FeatureMemory:
    """The memory under layers tuned on `rows`, using at `most` so many a relation."""
    groups = {name: g for name, g in rows.groups().items() if len(g) >= TUNED_FROM_ROWS}
    if len(groups) < 2:
        return memory
    old, inputs = cast(TunedBackbone, memory.backbone), cast(list[Any], rows.inputs)
    samples = [
        [inputs[i] for i in group[:: 1 + len(group) // SAMPLE_ROWS]] for group in groups.values()
    ]
    before, moving = [features_of(old, each) for each in samples], featurizer.tuned_width
    means = [each.mean(dim=0, dtype=torch.float32) for each in before]
    means = torch.stack([*means, *(each.mean for each in memory.statistics.summaries)])[:, -moving:]
    sentences = [[inputs[index].tokens for index in group] for group in groups.values()]
    seed = derive_seed("tuning", memory.tasks)
    new = replace(old, stack=tuned(old.stack, sentences, means, most, rate, seed))
    if memory.anchors:
        anchors = featurizer.read(memory.anchors[:: stride(len(memory.anchors))]).inputs
        step = stride(sum(map(len, samples)))
        pair = (
            torch.cat([features_of(old, anchors), torch.cat(before)[::step]]),
            features_of(new, [*anchors, *list(chain(*samples))[::step]]),
        )
        pair = (each.to(old.device).float() for each in pair)
        memory = memory.moved(Drift.fit(*pair, anchors=len(anchors), moving=moving))
    return replace(memory, backbone=new)


def tuned(
    stack: Stack,
    groups: Sequence[Sequence[Any]],
    means: Tensor,
    rows: int,
    rate: float,
    seed: int,
) -> Stack:
    """A copy of `stack` that draws each group's sentences toward a learned proxy.

    `means`, (relations, width), are the stack's mean outputs: the groups', then any known
    relations'. Neither the funnel nor the classifier takes part, so no action matters here.
    """
    stack, shuffler = copy.deepcopy(stack), torch.Generator().manual_seed(seed)
    generator = torch.Generator(stack.device).manual_seed(seed)
    centre = means.mean(dim=0).to(stack.device)
    proxies = nn.Parameter(functional.normalize(means[: len(groups)].to(centre) - centre))
    drawn = [
        (group[index], label)
        for label, group in enumerate(groups)
        for index in torch.randperm(len(group), generator=shuffler)
        .repeat(MAX_EPOCHS)[:rows]
        .tolist()
    ]
    sentences, labels = [pair[0] for pair in drawn], torch.tensor([pair[1] for pair in drawn])
    batches = torch.randperm(len(drawn), generator=shuffler).split(BATCH_ROWS)

    def loss_of(batch: Tensor) -> Tensor:
        order = longest_first(sentences, batch.tolist())
        outputs = stack([sentences[index] for index in order], generator).flatten(1) - centre
        cosines = functional.normalize(outputs) @ functional.normalize(proxies).T
        targets = send(labels[order], stack.device)
        return functional.cross_entropy(SHARPNESS * cosines.float(), targets)

    rates = [([proxies], PROXY_RATE), (list(stack.parameters()), rate)]
    descend(rates, batches, loss_of, rise_and_fall(len(batches)), stack.matrices())
    return stack
