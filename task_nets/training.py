"""The one training loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from .errors import TrainingError
from .hardware import autocast, compute_dtype, memory_advice

Batch = TypeVar("Batch")
# Groups of parameters, each with its learning rate. Frozen ones are left as they are.
Rates = list[tuple[list[nn.Parameter], float]]
WARM_UP = 0.1


class Effort(NamedTuple):
    """The mean loss of some training, and its multiply-adds."""

    loss: float
    arithmetic: int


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
    device = rates[0][0][0].device
    total, steps = torch.zeros((), device=device), 0
    with (
        memory_advice("batch_size, trainable_layers, max_tokens or n_envs"),
        torch.enable_grad(),
        _rounded(matrices) as masters,
    ):
        groups = [{"params": [masters.get(p, p) for p in group]} for group, _ in rates]
        optimizer = torch.optim.Adam(groups, fused=True)
        for batch in batches:
            for group, (_, rate) in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(steps)
            with autocast(device):
                loss = loss_of(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            for matrix, master in masters.items():
                matrix.data.copy_(master)
            total, steps = total + loss.detach(), steps + 1
    if not total.isfinite():
        raise TrainingError("The loss is no longer a number (NaN). Lower learning_rate.")
    return float(total) / steps


def rise_and_fall(steps: int) -> Callable[[int], float]:
    """A schedule that warms up, then falls in a straight line."""
    return lambda step: min((step + 1) / WARM_UP, (steps - step) / (1 - WARM_UP)) / steps


@contextmanager
def _rounded(matrices: Sequence[Tensor]) -> Iterator[dict[Tensor, Tensor]]:
    """Hold each matrix at the device's precision, and yield its fp32 master, which Adam moves.

    Autocast would allocate both casts anew in every step, a seventh of a CPU's time for BERT.
    """
    masters = {matrix: matrix.detach() for matrix in matrices}
    buffers = {matrix: torch.empty_like(matrix) for matrix in matrices}

    def hand_over(matrix: Tensor) -> None:
        gradient, buffer, matrix.grad = matrix.grad, buffers[matrix], None
        assert gradient is not None
        sparse = gradient.is_sparse
        masters[matrix].grad = buffer.zero_().add_(gradient) if sparse else buffer.copy_(gradient)

    with ExitStack() as undo:
        for matrix, master in masters.items():
            undo.callback(setattr, matrix, "data", master)
            matrix.data = matrix.data.to(compute_dtype(matrix.device))
            undo.enter_context(matrix.register_post_accumulate_grad_hook(hand_over))
        yield masters
