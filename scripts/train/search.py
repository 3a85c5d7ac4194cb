"""An agent's search, with its progress bar, its curves and its checkpoints."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
from rich.progress import Progress
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, configure
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from ...agents import Checkpoint, episodes_of, learn_episodes, load_agent, make_agent
from ...agents.checkpoint import AGENT_FILE
from ...agents.episode_log import record_text
from ...task_nets import TrainingError

# Quick episodes would otherwise spend their time on saving the agent.
CHECKPOINT_SECONDS = 3.0


class Bar(BaseCallback):
    """Counts steps, since one episode may be long."""

    def __init__(self, bars: Progress, name: str, episodes: int) -> None:
        super().__init__()
        self.bars, self.name, self.episodes = bars, name, episodes

    def _on_training_start(self) -> None:
        envs = self.training_env
        self.episodes = math.ceil(self.episodes / envs.num_envs) * envs.num_envs
        steps = self.episodes * envs.get_attr("episode_length")[0]
        self.bar = self.bars.add_task(self.name, total=steps, completed=self.model.num_timesteps)

    def _on_rollout_start(self) -> None:
        if done := episodes_of(self.model):
            text = (
                f"{self.name}, episode {len(done)}/{self.episodes}, reward {done[-1].reward:+.2f}"
            )
            self.bars.update(self.bar, description=text)
            # A log file shows no bars.
            if not self.bars.console.is_terminal and not self.bars.disable:
                self.bars.console.print(text, markup=False)

    def _on_step(self) -> bool:
        self.bars.update(self.bar, completed=self.num_timesteps)
        return True

    def _on_training_end(self) -> None:
        self._on_rollout_start()


@contextmanager
def tensorboard(folder: Path, settings: dict[str, Any]) -> Iterator[Logger]:
    logger = configure(str(folder / "tensorboard"), ["tensorboard"])
    try:
        record_text(logger, "settings", json.dumps(settings, indent=1, default=str))
        logger.dump(step=0)
        yield logger
    finally:
        logger.close()


def search(
    name: str,
    env: gymnasium.Env | VecEnv,
    episodes: int,
    folder: Path,
    logger: Logger,
    bars: Progress,
    **overrides: Any,
) -> BaseAlgorithm:
    """Train algorithm `name`, or go on with the agent that `folder` already holds."""
    try:
        resuming = (folder / AGENT_FILE).exists()
        agent = load_agent(folder, env) if resuming else make_agent(name, env, **overrides)
        agent.set_logger(logger)
        learn_episodes(
            agent, episodes, [Checkpoint(folder, CHECKPOINT_SECONDS), Bar(bars, name, episodes)]
        )
        env.close()
        return agent
    except (EOFError, ConnectionError) as error:
        raise TrainingError(
            "A worker process died; if it ran out of memory, lower --n-envs. "
            "--resume goes on from the last finished episode."
        ) from error
    finally:
        # After a failure, close() would wait for a worker that is dead, or hours from done.
        for process in env.processes if isinstance(env, SubprocVecEnv) else []:
            process.terminate()
            process.join()
