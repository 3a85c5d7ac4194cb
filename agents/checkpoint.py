"""Saving an agent so that its search goes on exactly where it stopped."""

import io
import json
import math
import time
import zipfile
from pathlib import Path

import gymnasium
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize

from ..task_nets import ModelError
from ..task_nets.files import write_atomically
from ..task_nets.seeds import derive_seed
from .policy import AutoregressiveLstmPolicy
from .presets import ALGORITHMS, name_of, suited

AGENT_FILE = "agent.zip"
# SB3's own files do not name their algorithm. Their policy tells it, or else the first of these
# attributes that they have.
POLICIES = {
    AutoregressiveLstmPolicy: "a3c",
    RecurrentActorCriticPolicy: "recurrent-ppo",
    MaskableActorCriticPolicy: "maskable-ppo",
}
ATTRIBUTES = {
    "cg_max_steps": "trpo",
    "clip_range": "ppo",
    "vf_coef": "a2c",
    "n_quantiles": "QRDQN",
    "exploration_fraction": "dqn",
}


def save_agent(agent: BaseAlgorithm, folder: str | Path) -> None:
    """Write `folder/agent.zip`: SB3's own format, with the environments' state, any replay, and
    any `VecNormalize`'s statistics.
    """
    envs = agent.get_env()
    vars(agent)["algorithm"] = name_of(agent)
    if envs is not None and envs.has_attr("snapshot"):
        vars(agent)["env_snapshots"] = envs.env_method("snapshot")
    content = io.BytesIO()
    agent.save(content, include=["replay_buffer", "_vec_normalize_env"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_atomically(Path(folder) / AGENT_FILE, content.getvalue())


def load_agent(folder: str | Path, env: gymnasium.Env | VecEnv | None = None) -> BaseAlgorithm:
    """The agent that `save_agent` or SB3's `save` wrote there. It trains on with an `env`.

    SB3's format holds pickles, so load only agents that you trust.
    """
    places = (Path(folder) / AGENT_FILE, Path(folder), Path(f"{folder}.zip"))
    path = next((place for place in places if place.is_file()), Path(folder))
    name = _algorithm_in(path)
    envs = None if env is None else suited(name, env)
    agent = ALGORITHMS[name].load(path, env=envs, device="cpu")
    if (saved := agent.get_vec_normalize_env()) and saved.venv is None:
        _restore_normalizer(agent, saved)
    snapshots = vars(agent).get("env_snapshots", [])
    if envs is not None and len(snapshots) == envs.num_envs:
        envs.set_options([{"resume": snapshot} for snapshot in snapshots])
    return agent


def _algorithm_in(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
        policy = json_to_data(json.dumps({"policy": data["policy_class"]}))["policy"]
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is missing, damaged or not a saved agent.") from error
    names = ["a3c"] * ("compare_steps" in data)  # it takes any recurrent policy
    names += [name for kind, name in POLICIES.items() if issubclass(policy, kind)]
    names += [name for attribute, name in ATTRIBUTES.items() if attribute in data]
    name = data.get("algorithm") or next(iter(names), "unknown")
    if name not in ALGORITHMS:
        raise ModelError(
            f"The algorithm in {path} ({name}) is none of {', '.join(ALGORITHMS)}. "
            "Open it with its own class's load()."
        )
    return name


def _restore_normalizer(agent: BaseAlgorithm, saved: VecNormalize) -> None:
    """The policy has only ever seen observations that were scaled by these statistics."""
    envs = agent.get_env()
    if envs is None:
        vars(saved).update(class_attributes={}, returns=None)  # so that it can be saved again
    elif own := unwrap_vec_normalize(envs):
        vars(own).update({name: each for name, each in vars(saved).items() if "_rms" in name})
        agent.set_env(envs)
    else:
        saved.set_venv(envs)
        agent.set_env(saved)


class Checkpoint(BaseCallback):
    """Saves the agent after an update, at most once in so many `seconds`.

    It also seeds each update from the number of steps so far, so a resumed agent goes the same way.
    """

    def __init__(self, folder: str | Path, seconds: float = 0.0) -> None:
        super().__init__()
        self.folder, self.seconds, self._saved = folder, seconds, -math.inf

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps and time.monotonic() - self._saved >= self.seconds:
            save_agent(self.model, self.folder)
            self._saved = time.monotonic()
        if self.model.seed is not None:
            seed = derive_seed(self.model.seed, self.model.num_timesteps)
            set_random_seed(seed)
            self.model.action_space.seed(seed)

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        save_agent(self.model, self.folder)
