"""Training on sentences: Eq. 8 on a task's own, and Eq. 9 on the memory's."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from .featurizer import Inputs, select
from .hardware import send
from .network import TaskNetwork
from .recipe import Recipe
from .seeds import derive_seed
from .stack import longest_first
from .training import Effort, descend


def train_on_rows(
    network: TaskNetwork,
    inputs: Inputs,
    labels: Tensor,
    epochs: int,
    recipe: Recipe,
    generator: torch.Generator,
) -> Effort:
    """Cross-entropy over all relations seen; `labels` is (rows,)."""

    def loss_of(batch: list[int]) -> Tensor:
        batch = batch if isinstance(inputs, Tensor) else longest_first(inputs, batch)
        logits = network.logits(network.funnel_input(select(inputs, batch), generator))
        return functional.cross_entropy(logits, send(labels[batch], network.device))

    batches = shuffled_batches(len(labels), epochs, recipe.batch_size, generator)
    matrices = [p for p in network.funnel.parameters() if p.dim() == 2 and p.requires_grad]
    matrices += network.stack.matrices() if network.stack else []
    loss = descend(network.rates(recipe), batches, loss_of, matrices=matrices)
    tokens = 0 if isinstance(inputs, Tensor) else sum(len(each.tokens) for each in inputs)
    return Effort(loss, epochs * network.arithmetic(len(labels), tokens))


def shuffled_batches(
    rows: int, epochs: int, size: int, generator: torch.Generator
) -> Iterator[list[int]]:
    """Drawn on the host from `generator`'s seed, so that no batch waits for the device."""
    shuffler = torch.Generator().manual_seed(derive_seed(generator.initial_seed(), rows))
    for _ in range(epochs):
        for batch in torch.randperm(rows, generator=shuffler).split(size):
            yield batch.tolist()
