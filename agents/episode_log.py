"""One set of TensorBoard curves, a point per episode, for every algorithm."""

import inspect
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback

from ..task_nets import Action

# Each algorithm has its own name for the same loss: the first one present counts, with its sign.
LOSSES = {
    "loss/policy": {
        "train/policy_loss": 1,
        "train/policy_gradient_loss": 1,
        "train/policy_objective": -1,
    },
    "loss/value": {"train/value_loss": 1, "train/loss": 1},
}


@dataclass(frozen=True)
class Episode:
    """A finished episode. Outside this package's environments only the reward is known."""

    reward: float
    validation_accuracy: float | None = None
    task_loss: float | None = None
    actions: list[list[str]] | None = None
    architecture: str | None = None

    @classmethod
    def of(cls, reward: float, infos: list[dict[str, Any]]) -> Episode:
        """Summarize the `info` of each step."""
        if "architecture" not in infos[-1]:
            return cls(reward)
        return cls(
            reward,
            infos[-1]["validation_accuracy"],
            fmean(info["task_loss"] for info in infos),
            [list(info["actions"]) for info in infos],
            infos[-1]["architecture"],
        )

    def record(self, logger: Logger) -> None:
        logger.record("episode/reward", self.reward)
        if self.actions is None:
            return
        logger.record("episode/validation_accuracy", self.validation_accuracy)
        logger.record("loss/task_network", self.task_loss)
        taken = [name for step in self.actions for name in step]
        for action in Action:
            logger.record(
                f"share_of_actions/{action.label}", taken.count(action.label) / len(taken)
            )


def episodes_of(agent: BaseAlgorithm) -> list[Episode]:
    """The episodes that `EpisodeLog` has seen this agent finish. They are saved with it."""
    return [Episode(**fields) for fields in getattr(agent, "finished_episodes", [])]


def _settings_of(agent: BaseAlgorithm) -> str:
    names = inspect.signature(type(agent)).parameters
    values = {name: value for name, value in vars(agent).items() if name in names}
    plain = [
        f"{name} = {value}" for name, value in values.items() if isinstance(value, int | float)
    ]
    return "\n".join([type(agent).__name__, *plain])


def record_text(logger: Logger, tag: str, text: str) -> None:
    """TensorBoard renders text as Markdown; indented, it is shown as it is."""
    block = "\n".join(f"    {line}" for line in text.splitlines())
    logger.record(tag, block, exclude=("stdout", "log", "csv"))


class EpisodeLog(BaseCallback):
    """Writes each episode once the update that follows it is done. See docs/agents.md.

    The x axis is SB3's own, the number of steps. Episodes that end together are spread over theirs.
    """

    def _on_training_start(self) -> None:
        if self.num_timesteps == 0 or "finished_episodes" not in vars(self.model):
            vars(self.model)["finished_episodes"] = []
            record_text(self.logger, "agent_settings", _settings_of(self.model))
        self._written: list[dict[str, Any]] = vars(self.model)["finished_episodes"]
        self._waiting: list[tuple[int, Episode]] = []
        self._infos: list[list[dict[str, Any]]] = [[] for _ in range(self.training_env.num_envs)]
        self._rewards = [0.0] * self.training_env.num_envs
        accuracies = (episode.validation_accuracy for episode in episodes_of(self.model))
        self._best = max((value for value in accuracies if value is not None), default=-1.0)

    def _on_step(self) -> bool:
        normalizer = self.model.get_vec_normalize_env()
        rewards = normalizer.get_original_reward() if normalizer else self.locals["rewards"]
        rewards = rewards.astype("float32")  # vectorized environments differ in this
        for worker, done in enumerate(self.locals["dones"]):
            self._infos[worker].append(self.locals["infos"][worker])
            self._rewards[worker] += float(rewards[worker])
            if done:
                episode = Episode.of(self._rewards[worker], self._infos[worker])
                earlier = len(self._infos[worker]) * int(self.locals["dones"][worker + 1 :].sum())
                self._waiting.append((self.num_timesteps - earlier, episode))
                self._infos[worker], self._rewards[worker] = [], 0.0
        return True

    def _on_rollout_start(self) -> None:
        self._write()

    def _on_training_end(self) -> None:
        self._write()

    def _write(self) -> None:
        if not self._waiting:
            return
        recorded = self.logger.name_to_value
        losses = {}
        for tag, names in LOSSES.items():
            if name := next((name for name in names if name in recorded), None):
                losses[tag] = names[name] * float(recorded[name])
        for steps, episode in self._waiting:
            self._written.append(asdict(episode))
            episode.record(self.logger)
            for tag, value in losses.items():
                self.logger.record(tag, value)
            accuracy = episode.validation_accuracy
            if accuracy is not None and accuracy > self._best:
                self._best = accuracy
                text = f"validation accuracy {accuracy:.2f}\n{episode.architecture}"
                record_text(self.logger, "best_architecture", text)
            self.logger.dump(step=steps)
        self._waiting.clear()


def with_episode_log(callback: MaybeCallback) -> list[BaseCallback]:
    """The given callbacks, behind an `EpisodeLog` unless they have one."""
    if isinstance(callback, CallbackList):
        callback = callback.callbacks
    if isinstance(callback, BaseCallback):
        callback = [callback]
    callbacks: list[BaseCallback] = (
        callback if isinstance(callback, list) else [ConvertCallback(callback)]
    )
    if any(isinstance(each, EpisodeLog) for each in callbacks):
        return callbacks
    return [EpisodeLog(), *callbacks]
