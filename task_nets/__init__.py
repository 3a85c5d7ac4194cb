"""The encoder, the task network and its memory, and the saved `RelationExtractor`."""

from .actions import BLOCKS, Action, Actions, parse_actions
from .cache import FeatureCache
from .encoder import DEFAULT_ENCODER, Encoder, load_encoder
from .errors import EncoderError, ModelError, SettingError, TrainingError
from .extractor import RelationExtractor
from .hardware import pick_device
from .increprotonet import IncreProtoNet
from .knowledge import Knowledge
from .learner import QUANTILES, Learner, observation_of
from .metrics import Evaluation
from .model_folder import undo
from .proto_training import ProtoSettings
from .recipe import RECIPES, Recipe, get_recipe
from .update import Update, UpdateRefused

__all__ = [
    "BLOCKS",
    "DEFAULT_ENCODER",
    "QUANTILES",
    "RECIPES",
    "Action",
    "Actions",
    "Encoder",
    "EncoderError",
    "Evaluation",
    "FeatureCache",
    "IncreProtoNet",
    "Knowledge",
    "Learner",
    "ModelError",
    "ProtoSettings",
    "Recipe",
    "RelationExtractor",
    "SettingError",
    "TrainingError",
    "Update",
    "UpdateRefused",
    "get_recipe",
    "load_encoder",
    "observation_of",
    "parse_actions",
    "pick_device",
    "undo",
]
