"""The advantage actor-critic that trains DCREN's policy network."""

from typing import Any, ClassVar, Self, cast

import torch
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule

from .episode_log import with_episode_log
from .policy import AutoregressiveLstmPolicy

STEPS_WITHOUT_EPISODE_LENGTH = 5


class A3C(RecurrentPPO):
    """Advantage actor-critic (Mnih et al., 2016) with the LSTM policy of DCREN, Eq. 6 and 7.

    The workers are a vectorized environment's, and step in lockstep: updates are synchronous.
    Only the collection of recurrent rollouts is inherited from RecurrentPPO.

    :param policy: "MlpLstmPolicy", or a recurrent policy class.
    :param env: An environment with a MultiDiscrete action space, vectorized or not.
    :param learning_rate: RMSprop's rate, or a function of the share of training left.
    :param n_steps: Steps per worker between updates. By default the environment's
        `episode_length`, or 5 where it has none.
    :param gamma: The discount. Eq. 7 has 1.
    :param gae_lambda: 0 gives Eq. 7's one-step advantage, and 1 the whole return.
    :param ent_coef: The weight of Eq. 6's entropy. The equation's own 1 stalls learning.
    :param vf_coef: The weight of Eq. 6's value loss.
    :param normalize_advantage: Scale each update's advantages to a mean square of 1, so that
        small rewards teach as fast as large ones.
    :param compare_steps: Above 0, a rollout holds several episodes of so many steps, and each
        advantage is taken relative to their mean at that step. Where `RepeatStreams` gives them
        the same tasks, little but the actions' own effect is left.

    The others are as in every SB3 algorithm. PPO's own, such as `clip_range`, are refused.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpLstmPolicy": AutoregressiveLstmPolicy
    }

    def __init__(
        self,
        policy: str | type[RecurrentActorCriticPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int | None = None,
        gamma: float = 0.5,
        gae_lambda: float = 0.0,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        normalize_advantage: bool = True,
        compare_steps: int = 0,
        max_grad_norm: float = 0.5,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=n_steps or STEPS_WITHOUT_EPISODE_LENGTH,
            gamma=gamma,
            gae_lambda=gae_lambda,
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            normalize_advantage=normalize_advantage,
            max_grad_norm=max_grad_norm,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=False,
        )
        if n_steps is None and self.env is not None and self.env.has_attr("episode_length"):
            self.n_steps = self.env.get_attr("episode_length")[0]
        self.compare_steps = compare_steps
        if compare_steps and (self.n_steps % compare_steps or self.n_steps == compare_steps):
            raise ValueError(f"n_steps must be 2 or more times compare_steps, not {self.n_steps}.")
        if _init_setup_model:
            self._setup_model()

    def train(self) -> None:
        """One gradient step on Eq. 6, over the whole rollout."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        if self.compare_steps:
            by_episode = self.rollout_buffer.advantages.reshape(-1, self.compare_steps, self.n_envs)
            by_episode -= by_episode.mean(axis=0)
        (batch,) = self.rollout_buffer.get(batch_size=None)
        batch = cast(RecurrentRolloutBufferSamples, batch)
        values, log_prob, entropy = cast(RecurrentActorCriticPolicy, self.policy).evaluate_actions(
            batch.observations, batch.actions, batch.lstm_states, batch.episode_starts
        )
        real = batch.mask > 0.5
        advantages = batch.advantages[real]
        if self.normalize_advantage:
            advantages = advantages / (advantages.square().mean().sqrt() + 1e-8)

        policy_loss = -(log_prob[real] * advantages).mean()
        value_loss = (batch.returns - values.flatten())[real].square().mean()
        entropy_loss = -entropy[real].mean()
        loss = policy_loss + self.vf_coef * value_loss + self.ent_coef * entropy_loss

        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()

        self._n_updates += 1
        self.logger.record("train/policy_loss", policy_loss.item())
        self.logger.record("train/value_loss", value_loss.item())
        self.logger.record("train/entropy_loss", entropy_loss.item())

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = None,
        tb_log_name: str = "A3C",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """As in SB3, with `EpisodeLog`'s curves. A `log_interval` adds SB3's own."""
        return super().learn(
            total_timesteps,
            with_episode_log(callback),
            cast(int, log_interval),
            tb_log_name,
            reset_num_timesteps,
            progress_bar,
        )
