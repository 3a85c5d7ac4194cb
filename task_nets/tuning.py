"""Tuning the encoder's top layers on one task, for recipes that keep statistics."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .hardware import send
from .recipe import Recipe
from .stack import Stack, longest_first
from .tokenization import Sentence
from .training import descend, rise_and_fall

# The layers are tuned to tell apart the relations that bring this many rows, if two or more do.
TUNED_FROM_ROWS = 20
MAX_EPOCHS = 2
BATCH_ROWS = 32
# Logits per unit of cosine. So few keep the loss from vanishing on an easy task.
SHARPNESS = 16.0
PROTOTYPE_RATE = 1e-3


def tuned(
    stack: Stack,
    groups: Sequence[Sequence[Sentence]],
    means: Tensor,
    recipe: Recipe,
    seed: int,
) -> Stack:
    """A copy of `stack` that draws each group's sentences toward its own prototype.

    `means`, (relations, width), are the stack's mean outputs: the groups', then any known
    relations'. Neither the funnel nor the classifier takes part, so no action matters here.
    """
    stack, shuffler = copy.deepcopy(stack), torch.Generator().manual_seed(seed)
    generator = torch.Generator(stack.device).manual_seed(seed)
    centre = means.mean(dim=0).to(stack.device)
    prototypes = nn.Parameter(functional.normalize(means[: len(groups)].to(centre) - centre))
    drawn = [
        (group[index], label)
        for label, group in enumerate(groups)
        for index in torch.randperm(len(group), generator=shuffler)
        .repeat(MAX_EPOCHS)[: recipe.tuning_rows]
        .tolist()
    ]
    sentences, labels = [pair[0] for pair in drawn], torch.tensor([pair[1] for pair in drawn])
    batches = torch.randperm(len(drawn), generator=shuffler).split(BATCH_ROWS)

    def loss_of(batch: Tensor) -> Tensor:
        order = longest_first(sentences, batch.tolist())
        outputs = stack([sentences[index] for index in order], generator).flatten(1) - centre
        cosines = functional.normalize(outputs) @ functional.normalize(prototypes).T
        targets = send(labels[order], stack.device)
        return functional.cross_entropy(SHARPNESS * cosines.float(), targets)

    rates = [([prototypes], PROTOTYPE_RATE), (list(stack.parameters()), recipe.tuning_rate)]
    descend(rates, batches, loss_of, rise_and_fall(len(batches)), stack.matrices())
    return stack
