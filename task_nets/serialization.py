"""Knowledge as JSON and named tensors, and back."""

from dataclasses import fields, replace
from typing import Any

import torch
from torch import Tensor

from ..corpora import Example
from .actions import parse_actions
from .exemplars import Exemplars
from .knowledge import Knowledge
from .learner import Learner
from .migrations import migrated
from .prototypes import Prototypes
from .statistics import Statistics
from .subspace import Subspace
from .summary import Summary
from .teacher import Teacher

Tensors = dict[str, Tensor]


def within(tensors: Tensors, prefix: str) -> Tensors:
    """The tensors named `prefix.*`, without the prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def pack(knowledge: Knowledge) -> tuple[dict[str, Any], Tensors]:
    network, memory = knowledge.network, knowledge.memory
    description: dict[str, Any] = {
        "relations": list(knowledge.relations),
        "tasks": knowledge.tasks,
        "loss": knowledge.loss,
        "actions": knowledge.actions and [action.label for action in knowledge.actions],
        "funnel": network.funnel.shape(),
    }
    parts = {
        "funnel": network.funnel.state_dict(),
        "classifier": network.classifier.state_dict(),
        "stack": network.stack.state_dict() if network.stack else {},
        "subspace": _fields(network.subspace),
        "prototypes": _fields(network.prototypes),
        "teacher": _fields(network.teacher),
    }
    if isinstance(memory, Exemplars):
        description["sentences"] = _listed(memory.examples)
    else:
        description["anchors"] = _listed(knowledge.anchors)
        description["freedom"] = memory.freedom
        parts["shared"] = {"scatter": memory.scatter[_triangle(len(memory.scatter))]}
        parts |= {f"summary.{label}": _fields(each) for label, each in enumerate(memory.summaries)}
    named = {f"{part}.{name}": t for part, found in parts.items() for name, t in found.items()}
    return description, named


def unpack(learner: Learner, description: dict[str, Any], tensors: Tensors) -> Knowledge:
    relations, network = tuple(description["relations"]), learner.start().network
    tensors = migrated(tensors)
    network.funnel.reshape(description["funnel"])
    network.funnel.to(learner.device).load_state_dict(within(tensors, "funnel"))
    if network.stack:
        network.stack.load_state_dict(within(tensors, "stack"))
    classifier = network.classifier.extended(len(relations))
    classifier.load_state_dict(within(tensors, "classifier"))

    def restored(kind: type, part: str) -> Any:
        found = within(tensors, part)
        return kind(**{name: t.to(learner.device) for name, t in found.items()}) if found else None

    network = replace(
        network,
        classifier=classifier,
        subspace=restored(Subspace, "subspace"),
        prototypes=restored(Prototypes, "prototypes"),
        teacher=restored(Teacher, "teacher"),
    )
    if "sentences" in description:
        memory = Exemplars(tuple(Example(*row) for row in description["sentences"]))
    else:
        summaries = tuple(
            Summary(*(tensors[f"summary.{label}.{field.name}"] for field in fields(Summary)))
            for label in range(len(relations))
        )
        width = learner.featurizer.width
        lower = torch.zeros(width, width).masked_scatter_(
            _triangle(width), tensors["shared.scatter"]
        )
        memory = Statistics(summaries, lower + lower.tril(-1).T, description["freedom"])
    actions = description["actions"] and parse_actions(description["actions"])
    anchors = tuple(Example(*row) for row in description.get("anchors", ()))
    tasks, loss = description["tasks"], description["loss"]
    return Knowledge(relations, network, memory, tasks, loss, actions, anchors=anchors)


def _listed(examples: tuple[Example, ...]) -> list[tuple[Any, ...]]:
    return [(each.text, each.head, each.tail, each.relation) for each in examples]


def _fields(record: Subspace | Prototypes | Teacher | Summary | None) -> Tensors:
    return {field.name: getattr(record, field.name) for field in fields(record)} if record else {}


def _triangle(width: int) -> Tensor:
    """The scatter is symmetric, so only this half is stored."""
    return torch.ones(width, width, dtype=torch.bool).tril()
