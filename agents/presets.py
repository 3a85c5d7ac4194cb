"""Each algorithm, set to update once an episode: library defaults expect millions of steps."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import torch
from gymnasium import spaces
from sb3_contrib import TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from ..envs import FlattenActions, RepeatStreams
from ..task_nets import Action, SettingError
from .a3c import A3C
from .blockwise import BlockwiseDQNPolicy
from .episode_log import with_episode_log
from .policy import AutoregressiveLstmPolicy
from .scaling import Standardize

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {
    "a3c": A3C,
    "a2c": A2C,
    "ppo": PPO,
    "recurrent-ppo": RecurrentPPO,
    "maskable-ppo": MaskablePPO,
    "trpo": TRPO,
    "dqn": DQN,
}

# Under a budget, an update waits for so many episodes of each environment.
GROUP = 4


def preset(name: str, episode_length: int, n_envs: int = 1, budget: bool = False) -> dict[str, Any]:
    """The arguments, less `env`, that suit `ALGORITHMS[name]` to this package's episodes."""
    if name not in ALGORITHMS:
        raise SettingError(f"The algorithm must be one of {', '.join(ALGORITHMS)}, not {name!r}.")
    steps = episode_length * (GROUP if budget else 1)
    rollout = steps * n_envs
    scaling = {"features_extractor_class": Standardize}
    # SB3's orthogonal start gives the actor tiny weights and the critic large ones, and a few
    # hundred steps undo neither.
    network = scaling | {"net_arch": {"pi": [64], "vf": [16]}, "ortho_init": False}
    # A policy this small runs faster on the CPU, and leaves the GPU to the task network.
    shared = {"policy": "MlpPolicy", "policy_kwargs": scaling, "gamma": 0.5, "device": "cpu"}
    a3c = {"policy": "MlpLstmPolicy", "n_steps": steps, "device": "cpu"}
    on_policy = shared | {
        "policy_kwargs": network,
        "learning_rate": 5e-3,
        "n_steps": steps,
        "gae_lambda": 0.0,
        # Centring the few advantages of one episode would mostly compare its tasks.
        "normalize_advantage": False,
    }
    if budget:  # what is spent now is missed later, so later rewards count in full
        shared |= {"gamma": 1.0}
        on_policy |= {"gamma": 1.0, "gae_lambda": 0.7, "normalize_advantage": True}
        on_policy |= {"learning_rate": 2e-3}
        a3c |= {"gamma": 1.0, "gae_lambda": 1.0, "learning_rate": 2e-3}
        a3c |= {
            "compare_steps": episode_length,
            "policy_kwargs": {"skip": True, "ortho_init": False},
        }
    ppo = on_policy | {"batch_size": rollout, "n_epochs": 5, "ent_coef": 0.01}
    return {
        "a3c": a3c,
        "a2c": on_policy | {"learning_rate": 5e-3 if budget else 7e-3, "ent_coef": 0.01},
        "ppo": ppo,
        "recurrent-ppo": ppo
        | {"policy": "MlpLstmPolicy", "policy_kwargs": network | {"lstm_hidden_size": 64}},
        "maskable-ppo": ppo,
        "trpo": on_policy
        | {"batch_size": rollout, "target_kl": 0.02 if budget else 0.1, "cg_max_steps": 3},
        "dqn": shared
        | {
            "policy": BlockwiseDQNPolicy,
            "learning_rate": 1e-3,
            "buffer_size": 10_000,
            "learning_starts": 0,
            "train_freq": episode_length,
            "gradient_steps": (1 if budget else 4) * episode_length,
            "target_update_interval": rollout,
            "exploration_fraction": 0.6,
        },
    }[name]


def make_envs(name: str, env_id: str, n_envs: int = 1, **env_kwargs: Any) -> VecEnv:
    """Environments for algorithm `name`. Several run in subprocesses, and share the cores."""
    make = partial(_make_env, name, env_id)
    if n_envs == 1:
        return DummyVecEnv([partial(make, env_kwargs)])
    return SubprocVecEnv([partial(make, {"threads": threads_each(n_envs)} | env_kwargs)] * n_envs)


def threads_each(n_envs: int) -> int:
    return max(1, torch.get_num_threads() // n_envs)


def suited(name: str, env: gymnasium.Env | VecEnv) -> VecEnv:
    """`env` vectorized, and in the wrappers that the algorithm needs."""
    if not isinstance(env, VecEnv):
        return DummyVecEnv([partial(_wrapped_for, name, env)])
    if name == "dqn" and not isinstance(env.action_space, spaces.Discrete):
        raise SettingError("dqn needs each environment wrapped in FlattenActions: see make_envs.")
    return env


def make_agent(name: str, env: gymnasium.Env | VecEnv, **overrides: Any) -> BaseAlgorithm:
    """Algorithm `name` with its preset. `overrides` go to its constructor."""
    envs = suited(name, env)
    budget = envs.get_attr("budget")[0] if envs.has_attr("budget") else None
    length = envs.get_attr("episode_length")[0]
    settings = preset(name, length, envs.num_envs, budget is not None) | overrides
    agent = ALGORITHMS[name](env=envs, **settings)
    if budget is not None and 0 < budget < 1 - 1 / len(Action):
        _start_thrifty(agent.policy, budget)
    return agent


@torch.no_grad()
def _start_thrifty(policy: Any, budget: float) -> None:
    """Have an untrained policy protect so often that its budget lasts the episode.

    A uniform one spends it all at once, and so never finds out what saving is worth.
    """
    odds = math.log((len(Action) - 1) * (1 - budget) / budget)
    if isinstance(policy, AutoregressiveLstmPolicy):
        for head in policy.decoder.heads:
            head.get_parameter("bias")[Action.PROTECT] += odds
    elif isinstance(policy.action_space, spaces.MultiDiscrete):
        policy.action_net.bias[Action.PROTECT :: len(Action)] += odds


def name_of(agent: BaseAlgorithm) -> str:
    """The agent's name in `ALGORITHMS`, or else its class's."""
    names = (name for name, algorithm in ALGORITHMS.items() if isinstance(agent, algorithm))
    return next(names, type(agent).__name__)


def learn_episodes(
    agent: BaseAlgorithm, episodes: int, callbacks: Sequence[BaseCallback] = ()
) -> BaseAlgorithm:
    """Train until the agent has played `episodes` in all, rounded up to its environments."""
    envs = agent.get_env()
    if envs is None:
        raise SettingError("The agent has no environment. Pass one to load_agent.")
    rounds = math.ceil(episodes / envs.num_envs)
    steps = rounds * envs.num_envs * envs.get_attr("episode_length")[0] - agent.num_timesteps
    if steps <= 0:
        return agent
    never: Any = None
    return agent.learn(
        steps,
        with_episode_log(list(callbacks)),
        log_interval=never,
        tb_log_name=name_of(agent),
        reset_num_timesteps=agent.num_timesteps == 0,
    )


def _make_env(name: str, env_id: str, env_kwargs: dict[str, Any]) -> gymnasium.Env:
    return _wrapped_for(name, gymnasium.make(env_id, **env_kwargs))


def _wrapped_for(name: str, env: gymnasium.Env) -> gymnasium.Env:
    if name == "a3c" and getattr(env.unwrapped, "streams", None):
        return RepeatStreams(env, GROUP)
    needed = name == "dqn" and isinstance(env.action_space, spaces.MultiDiscrete)
    return FlattenActions(env) if needed else env
