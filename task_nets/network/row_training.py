"""Training a task network on rows, epoch by epoch, as in Eq. 8 and 9."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ..encoders.inputs import Inputs, select
from ..encoders.stack import longest_first
from ..hardware import send
from ..seeds import derive_seed
from .task_network import TaskNetwork
from .training import Effort, Rates, descend

# From a batch's logits, (batch, relations), and the numbers of its rows, to the loss.
type Loss = Callable[[Tensor, list[int]], Tensor]


def cross_entropy(labels: Tensor) -> Loss:
    """Over all relations seen; `labels` is (rows,)."""
    return lambda logits, rows: functional.cross_entropy(logits, send(labels[rows], logits.device))


def train_on_rows(
    network: TaskNetwork,
    inputs: Inputs,
    loss: Loss,
    rates: Rates,
    epochs: int,
    batch_size: int,
    generator: torch.Generator,
) -> Effort:
    """Train `network` in place with Adam, at the `rates` that its own method gives."""

    def loss_of(batch: list[int]) -> Tensor:
        batch = batch if isinstance(inputs, Tensor) else longest_first(inputs, batch)
        features = network.backbone.features(select(inputs, batch), generator)
        return loss(network.logits(features), batch)

    batches = shuffled_batches(len(inputs), epochs, batch_size, generator)
    matrices = [p for p in network.funnel.parameters() if p.dim() == 2 and p.requires_grad]
    mean = descend(rates, batches, loss_of, matrices=[*matrices, *network.backbone.matrices()])
    tokens = 0 if isinstance(inputs, Tensor) else sum(map(len, inputs))
    return Effort(mean, epochs * network.macs(len(inputs), tokens))


def shuffled_batches(
    rows: int, epochs: int, size: int, generator: torch.Generator
) -> Iterator[list[int]]:
    """Drawn on the host from `generator`'s seed, so that no batch waits for the device."""
    shuffler = torch.Generator().manual_seed(derive_seed(generator.initial_seed(), rows))
    for _ in range(epochs):
        for batch in torch.randperm(rows, generator=shuffler).split(size):
            yield batch.tolist()
