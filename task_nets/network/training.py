"""The one training loop."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from ..errors import TrainingError
from ..hardware import autocast, compute_dtype, memory_advice

Batch = TypeVar("Batch")
# Groups of parameters, each with its learning rate. Frozen ones are left as they are.
Rates = list[tuple[list[nn.Parameter], float]]
WARM_UP = 0.1


class Effort(NamedTuple):
    """The mean loss of some training, and its multiply-adds (MACs)."""

    loss: float
    macs: int


def descend(
    rates: Rates,
    batches: Iterable[Batch],
    loss_of: Callable[[Batch], Tensor],
    schedule: Callable[[int], float] = lambda step: 1.0,
    matrices: Sequence[Tensor] = (),
) -> float:
    """One Adam step per batch; returns the mean loss. The loop never waits for the device.

    `matrices` are the large parameters among them, which every batch uses under autocast.
    """
    rates = [(group, rate) for group, rate in rates if group]
    device, large = rates[0][0][0].device, set(matrices)
    total, steps = torch.zeros((), device=device), 0
    groups = [{"params": [p for p in group if p not in large]} for group, _ in rates]
    optimizer = torch.optim.Adam(groups, fused=True)
    settings = zip(optimizer.param_groups, rates, strict=True)
    owners = {p: own for own, (group, _) in settings for p in group if p in large}
    with (
        memory_advice("batch_size, trainable_layers, max_tokens or n_envs"),
        torch.enable_grad(),
        _stepped_in_backward(owners),
    ):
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


def rise_and_fall(steps: int) -> Callable[[int], float]:
    """A schedule that warms up, then falls in a straight line."""
    return lambda step: min((step + 1) / WARM_UP, (steps - step) / (1 - WARM_UP)) / steps


@contextmanager
def _stepped_in_backward(groups: Mapping[nn.Parameter, dict[str, Any]]) -> Iterator[None]:
    """Hold each matrix at the device's precision, and have Adam move an fp32 master of it, at the
    rate of its group, as soon as its gradient is there.

    So each passes through the processor's cache once, and no gradients pile up. Autocast and one
    large step would spend a quarter of a CPU's time for BERT on moving them about.
    """
    largest = max(groups, key=Tensor.numel, default=torch.zeros(0))
    scratch, optimizers = largest.new_empty(largest.numel()), {}

    def step(matrix: Any) -> None:
        gradient, matrix.grad = matrix.grad, None
        (own,) = optimizers[matrix].param_groups
        (master,), own["lr"] = own["params"], groups[matrix]["lr"]
        dense = scratch[: master.numel()].view_as(master)
        master.grad = dense.zero_().add_(gradient) if gradient.is_sparse else dense.copy_(gradient)
        optimizers[matrix].step()
        matrix.data.copy_(master)

    with ExitStack() as undo:
        for matrix in groups:
            optimizers[matrix] = torch.optim.Adam([matrix.detach()], fused=True)
            undo.callback(setattr, matrix, "data", matrix.data)
            matrix.data = matrix.data.to(compute_dtype(matrix.device))
            undo.enter_context(matrix.register_post_accumulate_grad_hook(step))
        yield
