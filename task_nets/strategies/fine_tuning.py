"""Naive fine-tuning: the baseline that does nothing against forgetting."""

from dataclasses import dataclass

from ..encoders.rows import Rows
from ..network.row_training import cross_entropy, train_on_rows
from ..settings import RATE, setting, whole
from .strategy import Learned, Strategy, TrainingTask


@dataclass(frozen=True)
class FineTuning(Strategy, name="fine-tuning"):
    """Trains on each task's rows alone, and keeps nothing."""

    epochs: int = setting("epochs", 1, whole(1))
    batch_size: int = setting("batch_size", 32, whole(1))
    learning_rate: float = setting("learning_rate", 1e-3, RATE)
    encoder_learning_rate: float = setting("encoder_learning_rate", 1e-5, RATE)

    def unused(self, layers_train: bool) -> set[str]:
        return set() if layers_train else {"encoder_learning_rate"}

    def train(self, task: TrainingTask) -> Learned:
        return self._fitted(task, task.prepared)

    def _fitted(self, task: TrainingTask, rows: Rows) -> Learned:
        network, loss = task.build(), cross_entropy(rows.labels(task.relations))
        rates = network.rates(self.learning_rate, self.learning_rate, self.encoder_learning_rate)
        effort = train_on_rows(
            network, rows.inputs, loss, rates, self.epochs, self.batch_size, task.generator
        )
        return Learned(network, task.previous.memory, effort)
