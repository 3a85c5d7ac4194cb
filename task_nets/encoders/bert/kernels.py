"""Frozen linear layers on a CPU, through oneDNN, in floating point or in 8-bit integers.

An int8 layer takes its ranges from `samples` of its input, (tokens, inputs). They are fixed, so
a token is rounded in the same way whatever else is in its batch.
"""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...tensors import Tensors

# oneDNN and PyTorch each keep 1,024 kernels, one for each number of tokens in a batch. Few are
# used again, and a long run would fill hundreds of megabytes with them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")

_FLOAT: Any = torch.ops.mkldnn
_INTEGER: Any = torch.ops.onednn
_GELU, _PLAIN = ("gelu", [], "none"), ("none", [], "")
# The operators are private to PyTorch, and a setting such as ONEDNN_MAX_CPU_ISA can disable them.
_FAILURES = (AttributeError, RuntimeError, TypeError)
_USUAL_TOKENS, _LARGE_SIDE = 1024, 256
# oneDNN's kernels take so many columns at a time, and a remainder is slow.
KERNEL_WIDTH = 64

# Unseen text strays further than the samples do.
MARGIN = 1.5
# A few of a transformer's channels and neurons reach 50 times what the others do, at a few tokens.
# Sharing their scale would leave the others two bits, so what overflows gets columns of its own.
OUTLIER_CHANNELS = 8
NEURON_CEILING = 6.0
NEURON_STEP, NEURON_ZERO = NEURON_CEILING / 248, 7  # GELU dips to -0.17


@functools.cache
def weight_levels() -> int:
    """The largest weight whose int8 products come out exact here, or 0 if they cannot run.

    Without VNNI, oneDNN adds each two products in 16 bits, so weights have one bit less.
    """
    inputs = torch.full((KERNEL_WIDTH, KERNEL_WIDTH), 255, dtype=torch.uint8)
    ones = torch.ones(KERNEL_WIDTH)
    with suppress(*_FAILURES):
        for levels in (127, 64):
            weights = torch.full_like(inputs, levels, dtype=torch.int8)
            matrix = _INTEGER.qlinear_prepack(weights, list(inputs.shape))
            arguments = (1.0, 0, matrix, ones, 0 * ones.long(), 0 * ones, 1.0, 0, torch.float32)
            sums = _INTEGER.qlinear_pointwise(inputs, *arguments, *_PLAIN)
            if (sums == 255 * levels * KERNEL_WIDTH).all():
                return levels
    return 0


def _works(make: Callable[[nn.Linear, Tensor], nn.Module], dtype: torch.dtype) -> bool:
    """Whether a kernel made of a linear layer, then GELU, then that layer again, is right here."""
    generator = torch.Generator().manual_seed(0)
    weight, inputs = torch.randn(2, KERNEL_WIDTH, KERNEL_WIDTH, generator=generator)
    linear = linear_of(weight / KERNEL_WIDTH**0.5, torch.zeros(KERNEL_WIDTH))
    with suppress(*_FAILURES), torch.no_grad(), torch.autocast("cpu", enabled=False):
        expected = linear(functional.gelu(linear(inputs)))
        found = make(linear, inputs)(inputs.to(dtype))
        return bool((found - expected).norm() < 0.2 * expected.norm())
    return False


@functools.cache
def prepacked_works(dtype: torch.dtype) -> bool:
    def make(linear: nn.Linear, samples: Tensor) -> nn.Module:
        return nn.Sequential(Prepacked(linear, dtype, True), Prepacked(linear, dtype, False))

    return torch.cpu._is_avx2_supported() and _works(make, dtype)


@functools.cache
def int8_works(dtype: torch.dtype) -> bool:
    def make(linear: nn.Linear, samples: Tensor) -> nn.Module:
        neurons = functional.gelu(linear(samples))
        up, down = rounded_feed_forward(linear, linear, samples, neurons)
        return nn.Sequential(Int8Linear(up, None), Int8Product(down, dtype))

    return torch.cpu._is_avx2_supported() and weight_levels() > 0 and _works(make, dtype)


def inner(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T` in fp32. On AMD's CPUs, oneDNN does a large one in two thirds the time."""
    large = min(*rows.shape, len(others)) >= _LARGE_SIDE
    if large and rows.is_cpu and prepacked_works(torch.float32):
        return _FLOAT._linear_pointwise(rows.contiguous(), others.contiguous(), None, *_PLAIN)
    return rows @ others.T


def trains_faster(width: int) -> bool:
    """Whether layers of this `width` train faster in fp32 through oneDNN than through MKL.

    oneDNN builds kernels for each new number of tokens, which only a wide layer repays. It is then
    twice as fast on AMD's CPUs, and slower on Intel's.
    """
    intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    return width >= _LARGE_SIDE and not intel and prepacked_works(torch.float32)


def linear_of(weight: Tensor, bias: Tensor) -> nn.Linear:
    """A frozen linear layer over these very tensors."""
    linear = nn.Linear(weight.shape[1], len(weight), device="meta")
    linear.weight, linear.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
    return linear


class Prepacked(nn.Module):
    """A linear layer with its matrix laid out once, as oneDNN wants it."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, gelu: bool) -> None:
        super().__init__()
        self.matrix = _FLOAT._reorder_linear_weight(linear.weight.to(dtype), _USUAL_TOKENS)
        self.bias, self.activation = linear.bias.detach().to(dtype), _GELU if gelu else _PLAIN

    def forward(self, inputs: Tensor) -> Tensor:
        return _FLOAT._linear_pointwise(inputs, self.matrix, self.bias, *self.activation)


class Int8Product(nn.Module):
    """A `rounded_product` of bytes, as `dtype`, or else through GELU and as bytes."""

    def __init__(self, rounded: Tensors, dtype: torch.dtype | None) -> None:
        super().__init__()
        weights = rounded["weights"]
        matrix = _INTEGER.qlinear_prepack(weights, [_USUAL_TOKENS, weights.shape[1]])
        form = (1.0, 0, dtype, *_PLAIN) if dtype else (NEURON_STEP, NEURON_ZERO, None, *_GELU)
        zeros = torch.zeros(len(weights), dtype=torch.long)
        self.arguments = (1.0, 0, matrix, rounded["scales"], zeros, rounded["bias"], *form)

    def forward(self, inputs: Tensor) -> Tensor:
        return _INTEGER.qlinear_pointwise(inputs, *self.arguments)


class Int8Linear(nn.Module):
    """A `rounded_linear`: it rounds each channel of its input to 256 levels, then multiplies."""

    def __init__(self, rounded: Tensors, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.outliers, self.scale, self.shift = (rounded[n] for n in ("outliers", "scale", "shift"))
        self.product = Int8Product(rounded, dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        width = inputs.shape[1]
        columns = torch.empty(len(inputs), len(self.scale))
        columns[:, :width] = inputs
        columns[:, width:] = inputs.index_select(1, self.outliers)
        torch.addcmul(self.shift, columns, self.scale, out=columns)
        return self.product(columns.clamp_(0, 255).to(torch.uint8))


def rounded_product(weight: Tensor, resting: Tensor, output: Tensor) -> Tensors:
    """`output + weight @ (bytes - resting)`, whose rounding errors vanish at the `resting` input.

    `weight` is overwritten.
    """
    scales = torch.maximum(weight.amax(dim=1), -weight.amin(dim=1)).clamp(min=1e-12)
    scales /= weight_levels()
    rounded = weight.div_(scales[:, None]).round_()
    bias = output - scales * (rounded @ resting)
    return {"weights": rounded.to(torch.int8), "scales": scales, "bias": bias}


def rounded_linear(weight: Tensor, bias: Tensor, samples: Tensor) -> Tensors:
    middle = samples.median(dim=0).values
    reach = MARGIN * (samples - middle).abs().amax(dim=0).clamp(min=1e-6)
    far, outliers = reach.topk(OUTLIER_CHANNELS)
    reach = reach.clamp(reach.quantile(0.9), far[-1])
    # Two more columns take what an outlier has above its own column's range, and below.
    beyond = (far - reach[outliers]).clamp(min=1e-3)
    starts = torch.cat([middle - reach, (middle + reach)[outliers], (middle - reach)[outliers]])
    steps, outliers = torch.cat([2 * reach, beyond, -beyond]) / 255, outliers.repeat(2)
    resting = torch.cat([torch.full_like(middle, 127.5), torch.zeros(len(outliers))])
    columns = torch.cat([weight, weight[:, outliers]], dim=1).mul_(steps)
    inputs = {"outliers": outliers, "scale": 1 / steps, "shift": 0.5 - starts / steps}
    return inputs | rounded_product(columns, resting, bias + weight @ middle)


def rounded_feed_forward(
    up: nn.Linear, down: nn.Linear, samples: Tensor, neurons: Tensor
) -> tuple[Tensors, Tensors]:
    """Both halves, with GELU and bytes between them. `neurons` are samples of `down`'s input.

    A neuron that passes the ceiling gets copies, each of which starts where the last one stops.
    """
    copies = (MARGIN * neurons.amax(dim=0) / NEURON_CEILING).ceil().clamp(min=1).long()
    copies[neurons.amax(dim=0).topk(-int(copies.sum()) % KERNEL_WIDTH).indices] += 1
    source = torch.repeat_interleave(copies)
    level = torch.arange(len(source)) - (copies.cumsum(dim=0) - copies)[source]
    mean = neurons.mean(dim=0)
    resting = NEURON_ZERO + mean[source] * (level == 0) / NEURON_STEP
    columns = down.weight.index_select(1, source).mul_(NEURON_STEP)
    return (
        rounded_linear(up.weight[source], up.bias[source] - NEURON_CEILING * level, samples),
        rounded_product(columns, resting, down.bias + down.weight @ mean),
    )
