"""The three-block funnel (section 4.3.1), and what each action does to a block."""

import copy
import math
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise, takewhile
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..hardware import autocast
from ..tensors import Tensors, nested
from .actions import BLOCKS, Action, Actions

# An added layer starts small, so that the block first computes nearly what it did before.
ADDED_SCALE = 0.1


class Layer(nn.Module):
    """A linear layer, and its running mean over the task networks that had it."""

    fused_weight: Tensor
    fused_bias: Tensor
    fused_count: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("fused_weight", torch.zeros(outputs, inputs))
        self.register_buffer("fused_bias", torch.zeros(outputs))
        self.register_buffer("fused_count", torch.zeros(()))

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)

    @torch.no_grad()
    def reset(self, generator: torch.Generator, scale: float = 1.0) -> None:
        bound = scale * math.sqrt(3 / self.weight.shape[1])
        self.weight.uniform_(-bound, bound, generator=generator)
        self.bias.zero_()

    @torch.no_grad()
    def fuse(self) -> None:
        self.weight.copy_(self.fused_weight)
        self.bias.copy_(self.fused_bias)

    @torch.no_grad()
    def remember(self) -> None:
        self.fused_count += 1
        self.fused_weight.lerp_(self.weight, 1 / self.fused_count)
        self.fused_bias.lerp_(self.bias, 1 / self.fused_count)

    def saved(self) -> Tensors:
        fused = {"fused_weight": self.fused_weight, "fused_bias": self.fused_bias}
        return {"weight": self.weight, "bias": self.bias, "fused_count": self.fused_count} | fused


class Block(nn.Module):
    """A layer that changes the width, then any added layers, which keep it and are residual.

    A removed layer stays in `layers`, past `depth`, so that its running mean is not lost.
    """

    def __init__(self, inputs: int, outputs: int, layers: int = 1, depth: int = 1) -> None:
        super().__init__()
        self.width, self.depth = outputs, depth
        self.layers = nn.ModuleList(Layer(outputs if i else inputs, outputs) for i in range(layers))

    @property
    def active(self) -> list[Layer]:
        return cast(list[Layer], list(islice(self.layers, self.depth)))

    def forward(self, inputs: Tensor) -> Tensor:
        # Calling the layers as modules would take as long as a small one's product.
        first, *added = self.active
        hidden = functional.gelu(first.forward(inputs))
        for layer in added:
            hidden = hidden + functional.gelu(layer.forward(hidden))
        return hidden

    def weights(self, action: Action) -> int:
        """How many numbers of its matrices train after an action that takes effect."""
        added = self.depth - 1 + (action == Action.ADD) - (action == Action.REMOVE)
        return (action != Action.PROTECT) * (self.active[0].weight.numel() + added * self.width**2)

    def act(self, action: Action, generator: torch.Generator) -> None:
        """Change this copy of the previous task's block. As it stands, it is `reload`."""
        match action:
            case Action.FUSE:
                for layer in self.active:
                    layer.fuse()
            case Action.ADD:
                if self.depth == len(self.layers):
                    self.layers.append(Layer(self.width, self.width).to(generator.device))
                self.depth += 1
                self.active[-1].reset(generator, ADDED_SCALE)
            case Action.REMOVE:
                self.depth -= 1
            case Action.RESET:
                for position, layer in enumerate(self.active):
                    layer.reset(generator, ADDED_SCALE if position else 1.0)
        self.requires_grad_(False)
        for layer in self.active:
            layer.requires_grad_(action != Action.PROTECT)


class Funnel(nn.Module):
    """The top, middle and bottom blocks: (rows, inputs) -> (rows, widths[-1]).

    Without `widths` it has no blocks, and every action is `reload`.
    """

    def __init__(
        self, inputs: int, widths: Sequence[int], max_depth: int, normalize: bool = False
    ) -> None:
        super().__init__()
        self.max_depth, self.normalize = max_depth, normalize
        self.width = [inputs, *widths][-1]
        self.stack = nn.Sequential(*(Block(a, b) for a, b in pairwise([inputs, *widths])))

    @property
    def blocks(self) -> list[Block]:
        return cast(list[Block], list(self.stack))

    @property
    def trained(self) -> bool:
        return all(block.active[0].fused_count for block in self.blocks)

    def forward(self, features: Tensor, start: int = 0) -> Tensor:
        """From block `start` on, whose input `features` then are."""
        hidden = features
        for block in islice(self.stack, start, None):
            hidden = block.forward(hidden)
        if self.normalize:
            return functional.layer_norm(hidden.float(), hidden.shape[1:])
        return hidden

    def past_protected(self, features: Tensor) -> tuple[Tensor, int]:
        """The output of the protected blocks at the top, and how many they are."""
        protected = list(takewhile(lambda b: not b.active[0].weight.requires_grad, self.blocks))
        with autocast(features.device):
            return nn.Sequential(*protected)(features), len(protected)

    def macs(self, below_trains: bool) -> tuple[int, bool]:
        """Multiply-adds to train on one row, and whether any layer up to the last one trains."""
        total = 0
        for layer in (layer for block in self.blocks for layer in block.active):
            trains = layer.weight.requires_grad
            total += layer.weight.numel() * (1 + trains + below_trains)
            below_trains |= trains
        return total, below_trains

    def masks(self) -> list[list[bool]]:
        """Per block and action, whether it does anything that `reload` does not."""
        masks = [[action == Action.RELOAD for action in Action] for _ in BLOCKS]
        for position, block in enumerate(self.blocks):
            limits = {Action.ADD: block.depth < self.max_depth, Action.REMOVE: block.depth > 1}
            masks[position] = [limits.get(action, True) for action in Action]
        return masks

    def effective(self, actions: Actions) -> Actions:
        """The actions, with `reload` in place of any that has nothing to do."""
        pairs = zip(actions, self.masks(), strict=True)
        return tuple(action if mask[action] else Action.RELOAD for action, mask in pairs)

    def built(self, actions: Actions, generator: torch.Generator) -> Self:
        """The next task's funnel. This one is left as it is."""
        funnel = copy.deepcopy(self)
        for block, action in zip(funnel.blocks, self.effective(actions), strict=False):
            block.act(action, generator)
        return funnel

    def remember(self) -> None:
        """Count this trained network among those that `fuse` averages."""
        for block in self.blocks:
            for layer in block.active:
                layer.remember()

    def saved(self) -> Tensors:
        return nested(
            {
                f"stack.{position}.layers.{number}": cast(Layer, layer).saved()
                for position, block in enumerate(self.blocks)
                for number, layer in enumerate(block.layers)
            }
        )

    def shape(self) -> list[dict[str, int]]:
        return [{"layers": len(block.layers), "depth": block.depth} for block in self.blocks]

    def reshape(self, shape: Sequence[Mapping[str, int]]) -> None:
        """Take on a saved `shape()`, ready for its weights."""
        for position, (block, sizes) in enumerate(zip(self.blocks, shape, strict=True)):
            inputs = block.active[0].weight.shape[1]
            self.stack[position] = Block(inputs, block.width, sizes["layers"], sizes["depth"])
