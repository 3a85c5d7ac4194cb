"""All that can be worked out for a task before the actions are known."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..corpora import Example, is_negative
from .drift import Drift, stride
from .exemplars import spaced
from .featurizer import Featurizer
from .knowledge import Knowledge
from .prototypes import Prototypes, fit_prototypes, small_relations
from .replay import Replay, head_starts
from .replay_training import Drill
from .rows import Rows
from .seeds import derive_seed
from .stack import Stack
from .statistics import Statistics
from .subspace import Subspace, fit_subspace
from .teacher import Teacher
from .tuning import TUNED_FROM_ROWS, tuned


@dataclass(frozen=True)
class SentenceLesson:
    relations: tuple[str, ...]
    rows: Rows


@dataclass(frozen=True)
class Practice:
    """The parts around the funnel, and the `drill` that it trains on."""

    stack: Stack | None
    subspace: Subspace
    teacher: Teacher
    head_starts: Tensor
    replay: Replay
    drill: Drill


@dataclass(frozen=True)
class StatisticalLesson:
    """`practice` is None where only small relations are added, which trains nothing."""

    relations: tuple[str, ...]
    statistics: Statistics
    anchors: tuple[Example, ...]
    prototypes: Prototypes | None
    practice: Practice | None = None


Lesson = SentenceLesson | StatisticalLesson


def statistical_lesson(
    featurizer: Featurizer, knowledge: Knowledge, rows: Rows, relations: tuple[str, ...]
) -> StatisticalLesson:
    recipe, device = featurizer.recipe, featurizer.device
    stack, memory, encoded = _after_tuning(featurizer, knowledge, rows)
    features = {relations.index(name): encoded[group] for name, group in rows.groups().items()}
    statistics = memory.extended(features, recipe)
    small = small_relations(statistics.rows)
    trained = [label for label in features if not small[label]]
    if not trained:  # then no relation may count on training that it has not had
        small[: len(knowledge.relations)] = knowledge.small
    anchors = spaced(knowledge.anchors + rows.examples, recipe.exemplars) if recipe.tunes else ()
    prototypes = fit_prototypes(statistics, small, device)
    lesson = StatisticalLesson(relations, statistics, anchors, prototypes)
    if not trained:
        return lesson
    subspace = fit_subspace(statistics, recipe.subspace, knowledge.network.subspace, device)
    replay = Replay.of(statistics, subspace)
    means = subspace.project(statistics.means)
    teacher = Teacher.of(statistics, replay, means, recipe.teacher_share)
    starts = head_starts(statistics, torch.tensor(list(map(is_negative, relations)))).to(device)
    new_rows = {label: subspace.project(features[label]) for label in trained}
    large = (~small).nonzero()[:, 0].to(device)
    drill = Drill.of(replay, teacher, large, new_rows, recipe.real_share)
    return replace(lesson, practice=Practice(stack, subspace, teacher, starts, replay, drill))


def _after_tuning(
    featurizer: Featurizer, knowledge: Knowledge, rows: Rows
) -> tuple[Stack | None, Statistics, Tensor]:
    """The layers once tuned on `rows`, and the old statistics and the rows' features under them."""
    network, memory, inputs = knowledge.network, knowledge.memory, rows.inputs
    assert isinstance(memory, Statistics)
    groups = [group for group in rows.groups().values() if len(group) >= TUNED_FROM_ROWS]
    if network.stack is None or isinstance(inputs, Tensor) or len(groups) < 2:
        return network.stack, memory, network.features(inputs)

    before, moving = network.features(inputs), featurizer.tuned_width
    means = [before[group].mean(dim=0, dtype=torch.float32) for group in groups]
    means = torch.stack([*means, *(summary.mean for summary in memory.summaries)])[:, -moving:]
    sentences = [[inputs[index] for index in group] for group in groups]
    seed = derive_seed("tuning", knowledge.tasks)
    moved = replace(network, stack=tuned(network.stack, sentences, means, featurizer.recipe, seed))
    after = moved.features(inputs)
    if knowledge.anchors:
        anchors = featurizer.read(knowledge.anchors[:: stride(len(knowledge.anchors))])
        sample = slice(None, None, stride(len(rows)))
        pair = (
            torch.cat([each.features(anchors), features[sample]]).to(network.device).float()
            for each, features in ((network, before), (moved, after))
        )
        memory = Drift.fit(*pair, anchors=len(anchors), moving=moving).applied(memory)
    return moved.stack, memory, after
