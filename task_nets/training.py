"""Gradient descent on a task network, shared by the recipes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor

from .errors import TrainingError
from .hardware import autocast, memory_advice
from .network import TaskNetwork
from .recipe import Recipe

Batch = TypeVar("Batch")


def descend(
    network: TaskNetwork,
    recipe: Recipe,
    batches: Iterable[Batch],
    loss_of: Callable[[Batch], Tensor],
    schedule: Callable[[int], float] = lambda step: 1.0,
) -> float:
    """One Adam step per batch; returns the mean loss. The loop never waits for the device."""
    rates = (recipe.learning_rate, recipe.classifier_learning_rate)
    groups = (network.body_parameters(), list(network.classifier.parameters()))
    optimizer = torch.optim.Adam([{"params": group} for group in groups], fused=True)
    total, steps = torch.zeros((), device=network.device), 0
    with memory_advice("batch_size, trainable_layers, max_tokens or n_envs"), torch.enable_grad():
        for batch in batches:
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(steps)
            with autocast(network.device):
                loss = loss_of(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            total, steps = total + loss.detach(), steps + 1
    if not total.isfinite():
        raise TrainingError("The loss is no longer a number (NaN). Lower learning_rate.")
    return float(total) / steps
