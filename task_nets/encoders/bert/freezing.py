"""The encoder's lower layers, made ready for inference at a precision."""

import copy
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ...hardware import Precision, autocast, dtype_of
from ...tensors import Tensors, nested, within
from ..cache import prepared, prepared_key
from ..loading import Encoder
from ..tokenization import Sentence
from .kernels import (
    Int8Linear,
    Int8Product,
    Prepacked,
    prepacked_works,
    rounded_feed_forward,
    rounded_linear,
    weight_levels,
)
from .transformer import EncoderLayer, Packing
from .weights import Bert


class _Tap(nn.Module):
    """A linear layer that keeps its last input."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear, self.samples = linear, torch.zeros(0)

    def forward(self, inputs: Tensor) -> Tensor:
        self.samples = inputs.float()
        return self.linear(inputs)


@torch.no_grad()
def frozen_layers(
    encoder: Encoder,
    count: int,
    device: torch.device,
    precision: Precision,
    samples: Sequence[Sentence],
) -> list[EncoderLayer]:
    """The first `count` layers. In int8, they take their ranges from the `samples`."""
    bert, dtype = encoder.bert(), dtype_of(precision, device)
    if precision == "int8":
        given = encoder.digest, bert.settings, [each.ids.tolist() for each in samples]
        key = prepared_key("int8", *given, count, dtype, weight_levels())
        rounded = prepared(key, lambda: _rounded(bert, count, samples))
        linears = (_in_int8(within(rounded, str(i)), dtype) for i in range(count))
        return [bert.layer(i, each, nn.Identity()) for i, each in enumerate(linears)]
    if device.type == "cpu" and prepacked_works(dtype):
        linears = (
            {name: Prepacked(each, dtype, name == "up") for name, each in _linears(layer)}
            for layer in bert.layers[:count]
        )
        return [bert.layer(i, each, nn.Identity()) for i, each in enumerate(linears)]
    copies = [copy.deepcopy(layer).to(device) for layer in bert.layers[:count]]
    for layer in copies:
        (layer.linear if device.type == "cpu" else layer).to(dtype)
    return copies


def _linears(layer: EncoderLayer) -> list[tuple[str, nn.Linear]]:
    return cast(list[tuple[str, nn.Linear]], list(layer.linear.items()))


def _in_int8(rounded: Tensors, dtype: torch.dtype) -> dict[str, nn.Module]:
    return {
        "projection": Int8Linear(within(rounded, "projection"), dtype),
        "output": Int8Linear(within(rounded, "output"), dtype),
        "up": Int8Linear(within(rounded, "up"), None),
        "down": Int8Product(within(rounded, "down"), dtype),
    }


def _rounded(bert: Bert, count: int, samples: Sequence[Sentence]) -> Tensors:
    host = torch.device("cpu")
    packing = Packing.of([len(sentence) for sentence in samples], host)
    ids = torch.cat([sentence.ids for sentence in samples])
    states = bert.embeddings(ids, packing.positions)
    layers = {}
    for number, layer in enumerate(bert.layers[:count]):
        taps = {name: _Tap(linear) for name, linear in _linears(layer)}
        with autocast(host):
            states = bert.layer(number, taps, layer.activation)(states, packing)
        up, down = taps.pop("up"), taps.pop("down")
        linears = {
            name: rounded_linear(tap.linear.weight, tap.linear.bias, tap.samples)
            for name, tap in taps.items()
        }
        linears["up"], linears["down"] = rounded_feed_forward(
            up.linear, down.linear, up.samples, down.samples
        )
        layers[str(number)] = nested(linears)
    return nested(layers)
