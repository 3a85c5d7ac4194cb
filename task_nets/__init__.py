"""The encoder, the task network and its memory, and the saved `RelationExtractor`."""

from .encoders.cache import FeatureCache
from .encoders.loading import DEFAULT_ENCODER, Encoder, load_encoder
from .encoders.rows import Rows
from .errors import EncoderError, ModelError, SettingError, TrainingError
from .hardware import pick_device
from .increprotonet.training import ProtoSettings
from .models.extractor import RelationExtractor
from .models.folder import undo
from .models.increprotonet import IncreProtoNet
from .models.scores.metrics import Evaluation
from .models.update import Update, UpdateRefused
from .network.actions import BLOCKS, Action, Actions, parse_actions
from .network.row_training import cross_entropy, train_on_rows
from .network.task_network import TaskNetwork
from .strategies.learner import QUANTILES, Learner, observation_of
from .strategies.recipe import RECIPES, Recipe, RecipeLike, get_recipe
from .strategies.state import LearnerState
from .strategies.strategy import STRATEGIES, Learned, Strategy, TrainingTask

__all__ = [
    "BLOCKS",
    "DEFAULT_ENCODER",
    "QUANTILES",
    "RECIPES",
    "STRATEGIES",
    "Action",
    "Actions",
    "Encoder",
    "EncoderError",
    "Evaluation",
    "FeatureCache",
    "IncreProtoNet",
    "Learned",
    "Learner",
    "LearnerState",
    "ModelError",
    "ProtoSettings",
    "Recipe",
    "RecipeLike",
    "RelationExtractor",
    "Rows",
    "SettingError",
    "Strategy",
    "TaskNetwork",
    "TrainingError",
    "TrainingTask",
    "Update",
    "UpdateRefused",
    "cross_entropy",
    "get_recipe",
    "load_encoder",
    "observation_of",
    "parse_actions",
    "pick_device",
    "train_on_rows",
    "undo",
]
