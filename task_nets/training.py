"""The one training loop."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

from .errors import TrainingError
from .hardware import autocast, memory_advice

Batch = TypeVar("Batch")
# Groups of parameters, each with its learning rate. Frozen ones are left as they are.
Rates = list[tuple[list[nn.Parameter], float]]


def descend(
    rates: Rates,
    batches: Iterable[Batch],
    loss_of: Callable[[Batch], Tensor],
    schedule: Callable[[int], float] = lambda step: 1.0,
) -> float:
    """One Adam step per batch; returns the mean loss. The loop never waits for the device."""
    optimizer = torch.optim.Adam([{"params": group} for group, _ in rates], fused=True)
    device = rates[0][0][0].device
    total, steps = torch.zeros((), device=device), 0
    with memory_advice("batch_size, trainable_layers, max_tokens or n_envs"), torch.enable_grad():
        for batch in batches:
            for group, (_, rate) in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(steps)
            with autocast(device):
                loss = loss_of(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total, steps = total + loss.detach(), steps + 1
    if not total.isfinite():
        raise TrainingError("The loss is no longer a number (NaN). Lower learning_rate.")
    return float(total) / steps
