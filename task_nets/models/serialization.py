"""A learner and its state as JSON and named tensors, and back.

Every name in the saved format is a literal, here or in a part's `saved` method or `setting`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..encoders.loading import load_same_encoder
from ..encoders.projection import Projection
from ..errors import ModelError
from ..network.actions import parse_actions
from ..strategies.learner import Learner
from ..strategies.recipe import get_recipe
from ..strategies.state import LearnerState
from ..strategies.strategy import STRATEGIES, Learned
from ..tensors import Tensors, nested, restore, within
from .migrations import migrated, migrated_recipe


def pack_learner(learner: Learner) -> tuple[dict[str, Any], Tensors]:
    recipe, projections = learner.recipe, learner.featurizer.projections
    description = {
        "encoder": learner.encoder.identity(),
        "recipe": {"name": recipe.name} | recipe.settings(),
    }
    return description, nested({f"projection.{i}": p.saved() for i, p in enumerate(projections)})


def unpack_learner(
    description: dict[str, Any], tensors: Tensors, device: torch.device, encoder: str | Path | None
) -> Learner:
    """`encoder` says where the encoder is, if it has moved."""
    settings = migrated_recipe(description["recipe"]) | {"name": "fast"}
    if settings["strategy"] not in STRATEGIES:  # a file must never choose code to run
        raise ModelError(
            f"The model was made with the strategy {settings['strategy']}, which is not part of "
            "continual-re. In Python, import that class and then load the model."
        )
    found = load_same_encoder(description["encoder"], encoder)
    learner = Learner.of(found, get_recipe(settings), device)
    while saved := within(tensors, f"projection.{len(learner.featurizer.projections)}"):
        featurizer = learner.featurizer.projected(Projection.restored(saved))
        learner = replace(learner, featurizer=featurizer)
    return learner


def pack(learner: Learner, state: LearnerState) -> tuple[dict[str, Any], Tensors]:
    description = {
        "relations": list(state.relations),
        "tasks": state.tasks,
        "loss": state.loss,
        "actions": state.actions and [action.label for action in state.actions],
        "funnel": state.network.funnel.shape(),
    }
    memory, tensors = learner.recipe.strategy.pack(state.memory)
    weights = {name: tensor.detach() for name, tensor in state.network.saved().items()}
    return description | memory, weights | tensors


def unpack(learner: Learner, description: dict[str, Any], tensors: Tensors) -> LearnerState:
    relations, start, tensors = tuple(description["relations"]), learner.start(), migrated(tensors)
    network = replace(start.network, classifier=start.network.classifier.extended(len(relations)))
    network.funnel.reshape(description["funnel"])
    network.funnel.to(learner.device)
    restore(network.saved(), tensors)
    empty = Learned(network, start.memory)
    network, memory, _ = learner.recipe.strategy.unpack(empty, description, tensors)
    actions = description["actions"] and parse_actions(description["actions"])
    tasks, loss = description["tasks"], description["loss"]
    return LearnerState(relations, network, memory, tasks, loss, actions)
