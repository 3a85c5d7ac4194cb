"""The one training loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ..errors import TrainingError
from ..hardware import autocast, compute_dtype, memory_advice

# Groups of parameters, each with its learning rate. Frozen ones are left as they are.
type Rates = list[tuple[list[nn.Parameter], float]]
WARM_UP = 0.1
_ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM_DEFAULTS |= {"amsgrad": False, "maximize": False}


class Effort(NamedTuple):
    """The mean loss of some training, and its multiply-adds (MACs)."""

    loss: float
    macs: int


class _Adam:
    """PyTorch's fused Adam with its defaults, for some `weights` at one `rate`.

    `torch.optim.Adam`'s bookkeeping takes as long as a small network's whole backward pass.
    """

    def __init__(self, weights: Sequence[Tensor], rate: float) -> None:
        self.weights, self.rate = [each.detach() for each in weights], rate
        self.moments = [[torch.zeros_like(each) for each in weights] for _ in range(2)]
        self.counts = [each.new_zeros(()) for each in weights]

    def step(self, gradients: list[Any], share: float) -> None:
        """At this `share` of the rate."""
        first, second = self.moments
        adam(
            *(self.weights, gradients, first, second, [], self.counts),
            fused=True,
            lr=self.rate * share,
            **_ADAM_DEFAULTS,
        )


def descend[Batch](
    rates: Rates,
    batches: Iterable[Batch],
    loss_of: Callable[[Batch], Tensor],
    schedule: Callable[[int], float] = lambda step: 1.0,
    matrices: Sequence[Tensor] = (),
) -> float:
    """One Adam step per batch; returns the mean loss. The loop never waits for the device.

    `matrices` are the large parameters among them, which every batch uses under autocast.
    """
    rates = [([each for each in group if each.requires_grad], rate) for group, rate in rates]
    device, large = rates[0][0][0].device, set(matrices)
    total, steps, precision = torch.zeros((), device=device), 0, autocast(device)
    with memory_advice("batch_size, trainable_layers, max_tokens or n_envs"), torch.enable_grad():
        groups = [([each for each in group if each not in large], rate) for group, rate in rates]
        small = [(group, _Adam(group, rate)) for group, rate in groups if group]
        own = {
            each: _Adam([each], rate) for group, rate in rates for each in group if each in large
        }
        with _stepped_in_backward(own, lambda: schedule(steps)):
            for batch in batches:
                with precision:
                    loss = loss_of(batch)
                loss.backward()
                for group, optimizer in small:
                    optimizer.step([_taken_gradient(each) for each in group], schedule(steps))
                total, steps = total + loss.detach(), steps + 1
    if not total.isfinite():
        raise TrainingError("The loss is no longer a number (NaN). Lower learning_rate.")
    return float(total) / steps


def rise_and_fall(steps: int) -> Callable[[int], float]:
    """A schedule that warms up, then falls in a straight line."""
    return lambda step: min((step + 1) / WARM_UP, (steps - step) / (1 - WARM_UP)) / steps


def _taken_gradient(weights: Tensor) -> Tensor:
    gradient, weights.grad = weights.grad, None
    return torch.zeros_like(weights) if gradient is None else gradient


@contextmanager
def _stepped_in_backward(
    optimizers: dict[nn.Parameter, _Adam], share: Callable[[], float]
) -> Iterator[None]:
    """Hold each matrix at the device's precision, and have its optimizer move the fp32 master of
    it, at that `share` of its rate, as soon as its gradient is there.

    So each passes through the processor's cache once, and no gradients pile up. Autocast and one
    large step would spend a quarter of a CPU's time for BERT on moving them about.
    """
    largest = max(optimizers, key=Tensor.numel, default=torch.zeros(0))
    scratch = largest.new_empty(largest.numel())

    def step(matrix: Any) -> None:
        gradient, (master,) = _taken_gradient(matrix), optimizers[matrix].weights
        dense = scratch[: master.numel()].view_as(master)
        dense = dense.zero_().add_(gradient) if gradient.is_sparse else dense.copy_(gradient)
        optimizers[matrix].step([dense], share())
        matrix.data.copy_(master)

    with ExitStack() as undo:
        for matrix in optimizers:
            undo.callback(setattr, matrix, "data", matrix.data)
            matrix.data = matrix.data.to(compute_dtype(matrix.device))
            undo.enter_context(matrix.register_post_accumulate_grad_hook(step))
        yield
