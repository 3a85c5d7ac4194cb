"""A Q-network for DQN that values each block's action on its own."""

import torch
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from ..task_nets import BLOCKS, Action


class BlockwiseValues(nn.Module):
    """(batch, width) -> (batch, 216): each triple's value is the sum of its three actions'."""

    triples: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, len(BLOCKS) * len(Action))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)  # rewards are small, and random values would drown them
        triples = torch.cartesian_prod(*[torch.arange(len(Action))] * len(BLOCKS))
        self.register_buffer("triples", nn.functional.one_hot(triples).flatten(1).float())

    def forward(self, hidden: Tensor) -> Tensor:
        return self.linear(hidden) @ self.triples.T


class BlockwiseDQNPolicy(DQNPolicy):
    """For `FlattenActions`. A search is too short to try each of the 216 triples on its own."""

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net[-1] = BlockwiseValues(self.net_arch[-1]).to(self.device)
        return network
