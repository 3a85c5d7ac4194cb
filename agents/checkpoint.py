"""Saving an agent so that its search goes on exactly where it stopped."""

import io
import json
import math
import time
import zipfile
from pathlib import Path

import gymnasium
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from ..task_nets import ModelError
from ..task_nets.files import write_atomically
from ..task_nets.seeds import derive_seed
from .presets import ALGORITHMS, name_of, suited

AGENT_FILE = "agent.zip"


def save_agent(agent: BaseAlgorithm, folder: str | Path) -> None:
    """Write `folder/agent.zip`: SB3's own format, with the environments' state and any replay."""
    envs = agent.get_env()
    vars(agent)["algorithm"] = name_of(agent)
    if envs is not None and envs.has_attr("snapshot"):
        vars(agent)["env_snapshots"] = envs.env_method("snapshot")
    content = io.BytesIO()
    agent.save(content, include=["replay_buffer"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_atomically(Path(folder) / AGENT_FILE, content.getvalue())


def load_agent(folder: str | Path, env: gymnasium.Env | VecEnv | None = None) -> BaseAlgorithm:
    """The agent in a folder or zip file, whichever its algorithm. It trains on with an `env`.

    SB3's format holds pickles, so load only agents that you trust.
    """
    path = Path(folder) / AGENT_FILE if Path(folder).is_dir() else Path(folder)
    try:
        with zipfile.ZipFile(path) as archive:
            name = json.loads(archive.read("data")).get("algorithm", "a3c")
    except (FileNotFoundError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is missing, damaged or not a saved agent.") from error
    envs = None if env is None else suited(name, env)
    agent = ALGORITHMS[name].load(path, env=envs, device="cpu")
    snapshots = vars(agent).get("env_snapshots", [])
    if envs is not None and len(snapshots) == envs.num_envs:
        envs.set_options([{"resume": snapshot} for snapshot in snapshots])
    return agent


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
