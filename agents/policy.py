"""The LSTM policy of DCREN's section 4.2.1, which samples its actions one after another."""

from collections.abc import Callable
from typing import Any, Self

import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.distributions import Categorical

from .scaling import Standardize


class ActionDecoder(nn.Module):
    """An LSTM cell that reads the state and the previous action, and scores the next action."""

    def __init__(self, width: int, choices: list[int]) -> None:
        super().__init__()
        self.choices = choices
        self.cell = nn.LSTMCell(width + max(choices), width)
        self.heads = nn.ModuleList(nn.Linear(2 * width, count) for count in choices)
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)  # the first episode explores uniformly

    def forward(
        self, latent: Tensor, choose: Callable[[int, Categorical], Tensor]
    ) -> tuple[Tensor, list[Categorical]]:
        """Unroll over latent (batch, width); returns actions (batch, parts) and their laws."""
        previous = latent.new_zeros(len(latent), max(self.choices))
        state, actions, laws = None, [], []
        for part, head in enumerate(self.heads):
            state = self.cell(torch.cat([latent, previous], dim=1), state)
            laws.append(Categorical(logits=head(torch.cat([latent, state[0]], dim=1))))
            actions.append(choose(part, laws[-1]))
            previous = nn.functional.one_hot(actions[-1], max(self.choices)).to(latent.dtype)
        return torch.stack(actions, dim=1), laws


class AutoregressiveDistribution(Distribution):
    """p(a1 | s) p(a2 | s, a1) p(a3 | s, a2, a1), behind SB3's distribution interface."""

    def __init__(self, decoder: ActionDecoder, latent: Tensor) -> None:
        super().__init__()
        self.decoder, self.latent = decoder, latent
        self.laws: list[Categorical] = []

    def sample(self) -> Tensor:
        return self.decoder(self.latent, lambda _, law: law.sample())[0]

    def mode(self) -> Tensor:
        return self.decoder(self.latent, lambda _, law: law.mode)[0]

    def log_prob(self, actions: Tensor) -> Tensor:
        actions = actions.long()
        _, self.laws = self.decoder(self.latent, lambda part, _: actions[:, part])
        parts = [law.log_prob(actions[:, part]) for part, law in enumerate(self.laws)]
        return torch.stack(parts).sum(dim=0)

    def entropy(self) -> Tensor:
        """The conditional entropies along the actions last scored, or else along a sample."""
        if not self.laws:
            self.log_prob(self.sample())
        return torch.stack([law.entropy() for law in self.laws]).sum(dim=0)

    def proba_distribution_net(self) -> nn.Module:
        return self.decoder

    def proba_distribution(self, latent: Tensor) -> Self:
        self.latent, self.laws = latent, []
        return self

    def actions_from_params(self, latent: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(latent).get_actions(deterministic)

    def log_prob_from_params(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(latent)
        return actions, self.log_prob(actions)


class AutoregressiveLstmPolicy(RecurrentActorCriticPolicy):
    """A recurrent actor-critic over a MultiDiscrete action, each part conditioned on the last.

    It takes the arguments of sb3-contrib's recurrent policy, with smaller defaults. With `skip`,
    the observation is added to the LSTM's output, so that it counts from the first update on.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        skip: bool = False,
        **kwargs: Any,
    ) -> None:
        if not isinstance(action_space, spaces.MultiDiscrete):
            raise ValueError(f"This policy needs a MultiDiscrete action space, not {action_space}.")
        defaults = {
            "lstm_hidden_size": 64,
            "net_arch": [64],
            "features_extractor_class": Standardize,
            "optimizer_class": torch.optim.RMSprop,
        }
        super().__init__(observation_space, action_space, lr_schedule, **(defaults | kwargs))
        self.skip = skip
        self.decoder = ActionDecoder(self.mlp_extractor.latent_dim_pi, action_space.nvec.tolist())
        del self.action_net
        # Rewards are small, and a critic that starts at random would drown them.
        nn.init.zeros_(self.value_net.weight)
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _process_sequence(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, features: Tensor, *others: Any
    ) -> tuple[Tensor, Any]:
        output, states = super()._process_sequence(features, *others)
        if self.skip:
            output = output + nn.functional.pad(features, (0, output.shape[1] - features.shape[1]))
        return output, states

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        return AutoregressiveDistribution(self.decoder, latent_pi)
