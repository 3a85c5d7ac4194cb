"""Observation scaling that lives inside a policy, and so is saved with it."""

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor

CLIP = 5.0


class Standardize(BaseFeaturesExtractor):
    """Standardizes observations with the mean and variance of those trained on so far.

    Eq. 3's cosines span a narrow range, and a policy ignores them unless they are spread out.
    """

    # DQN copies buffers to its target network only if their names hold "running_".
    running_mean: Tensor
    running_variance: Tensor
    running_count: Tensor

    def __init__(self, observation_space: spaces.Box) -> None:
        size = spaces.flatdim(observation_space)
        super().__init__(observation_space, size)
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_variance", torch.ones(size))
        self.register_buffer("running_count", torch.zeros(()))

    def forward(self, observations: Tensor) -> Tensor:
        """(batch, *shape) -> (batch, size)."""
        flat = observations.flatten(1)
        if self.training:
            # Recurrent buffers pad their sequences with rows of zeros.
            self._update(flat[flat.any(dim=1)].detach())
        scaled = (flat - self.running_mean) / (self.running_variance + 1e-8).sqrt()
        return scaled.clamp(-CLIP, CLIP)

    def _update(self, rows: Tensor) -> None:
        if not len(rows):
            return
        self.running_count += len(rows)
        share = len(rows) / self.running_count
        variance, mean = torch.var_mean(rows, dim=0, correction=0)
        shift = mean - self.running_mean
        self.running_variance.lerp_(variance + (1 - share) * shift**2, share)
        self.running_mean.lerp_(mean, share)
