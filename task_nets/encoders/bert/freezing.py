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
    layers, dtype = encoder.layers[:count], dtype_of(precision, device)
    if precision == "int8":
        given = encoder.digest, encoder.model.settings, [each.ids.tolist() for each in samples]
        key = prepared_key("int8", *given, count, dtype, weight_levels())
        rounded = prepared(key, lambda: _rounded(encoder, count, samples))
        return [_in_int8(each, within(rounded, str(i)), dtype) for i, each in enumerate(layers)]
    if device.type == "cpu" and prepacked_works(dtype):
        return [
            layer.with_linears(
                {name: Prepacked(each, dtype, name == "up") for name, each in _linears(layer)},
                nn.Identity(),
            )
            for layer in layers
        ]
    copies = [copy.deepcopy(layer).to(device) for layer in layers]
    for layer in copies:
        (layer.linear if device.type == "cpu" else layer).to(dtype)
    return copies


def _linears(layer: EncoderLayer) -> list[tuple[str, nn.Linear]]:
    return cast(list[tuple[str, nn.Linear]], list(layer.linear.items()))


def _in_int8(layer: EncoderLayer, rounded: Tensors, dtype: torch.dtype) -> EncoderLayer:
    linears = {
        "projection": Int8Linear(within(rounded, "projection"), dtype),
        "output": Int8Linear(within(rounded, "output"), dtype),
        "up": Int8Linear(within(rounded, "up"), None),
        "down": Int8Product(within(rounded, "down"), dtype),
    }
    return layer.with_linears(linears, nn.Identity())


def _rounded(encoder: Encoder, count: int, samples: Sequence[Sentence]) -> Tensors:
    host = torch.device("cpu")
    packing = Packing.of([len(sentence) for sentence in samples], host)
    ids = torch.cat([sentence.ids for sentence in samples])
    states = encoder.embeddings(ids, packing.positions)
    layers = {}
    for number, layer in enumerate(encoder.layers[:count]):
        taps = {name: _Tap(linear) for name, linear in _linears(layer)}
        with autocast(host):
            states = layer.with_linears(taps, layer.activation)(states, packing)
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
