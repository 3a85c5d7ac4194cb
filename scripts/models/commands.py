"""`continual-re learn`, `predict`, `evaluate`, `forget` and `undo`."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ...corpora import DataError, read_examples
from ...task_nets import IncreProtoNet, ModelError, RelationExtractor, SettingError, UpdateRefused
from ...task_nets.encoders.tokenization import UNREADABLE
from ...task_nets.models import folder as model_folder
from ..terminal import printable, progress_bars, say, show_table
from .options import Evaluate, Forget, Learn, Predict, Undo, UseModel
from .update_report import show_check, show_update

METHODS = {model.METHOD: model for model in (RelationExtractor, IncreProtoNet)}
FOREIGN_OPTIONS = {
    RelationExtractor.METHOD: ("word_vectors",),
    IncreProtoNet.METHOD: ("recipe", "actions", "agent", "check", "max_drop"),
}


def learn(settings: Learn) -> None:
    creation = _given(settings, "method", "word_vectors", "recipe", "trainable_layers", "seed")
    if creation and not settings.new:
        raise SettingError(f"{_flag(next(iter(creation)))} goes with --new.")
    if settings.actions and settings.agent:
        raise SettingError("Give --actions or --agent, not both.")
    if not settings.files:
        raise SettingError("Name at least one file to learn from.")
    if not settings.new and not model_folder.holds_model(settings.model):
        raise ModelError(f"There is no model in {settings.model}. Add --new to create one.")
    method = creation.pop("method", "dcren") if settings.new else _method(settings.model)
    if misplaced := _given(settings, *FOREIGN_OPTIONS[method]):
        raise SettingError(f"{_flag(next(iter(misplaced)))} does not go with {method} models.")

    read = partial(read_examples, format=settings.format)
    examples = [row for file in settings.files for row in read(file)]
    options = _given(settings, "actions", "max_drop")
    if settings.check:
        options["check"] = list(read(settings.check))
    if settings.agent:
        from ...agents import greedy_actions, load_agent

        options["propose"] = partial(greedy_actions, load_agent(settings.agent))

    # The lock spans the whole update, so a second command builds on this one's result.
    with model_folder.locked(settings.model), progress_bars() as bars:
        if not settings.new:
            model = METHODS[method].load(settings.model, settings.device, settings.encoder)
        elif model_folder.holds_model(settings.model):
            raise ModelError(
                f"{settings.model} already holds a model. Leave out --new to add to it."
            )
        else:
            model = METHODS[method](**creation, **_given(settings, "encoder", "device"))
        bar = bars.add_task("encoding sentences", total=len(examples))
        try:
            update = model.learn(examples, progress=partial(bars.advance, bar), **options)
        except UpdateRefused as refusal:
            show_check(refusal.update)
            raise
        if update.rows:
            model.save(settings.model)
    show_update(update, len(model.relations))
    if settings.new and isinstance(model, RelationExtractor):
        recipe = model.learner.recipe
        kept = f"up to {recipe.sentences_kept} sentences a relation, in plain text"
        kept = kept if recipe.sentences_kept else "no sentences"
        say(f"Recipe: {recipe.name}. The model holds {kept}.")


def predict(settings: Predict) -> None:
    model = _load(settings)
    rows = read_examples(settings.file, format=settings.format, labelled=False)
    total = unread = 0
    for answer in model.predict_stream(rows, top_k=settings.top_k, min_score=settings.min_score):
        sys.stdout.write(json.dumps(answer) + "\n")
        total, unread = total + 1, unread + (answer["score"] is None)
    if unread:
        raise DataError(f"{unread} of {total} rows have no answer: {UNREADABLE}")


def evaluate(settings: Evaluate) -> None:
    model = _load(settings)
    result = model.evaluate(
        read_examples(settings.file, format=settings.format), min_score=settings.min_score
    )
    unknown = [name for name in result.relations if not model.knows(name)]
    if settings.json:
        print(json.dumps(asdict(result) | {"unknown_relations": unknown}, indent=1))
        return
    show_table(
        f"{result.rows} rows: accuracy {result.accuracy:.1f}, micro-F1 {result.micro_f1:.1f}, "
        f"macro-F1 {result.macro_f1:.1f}",
        ("relation", "rows", "precision", "recall", "F1"),
        [(name, s.rows, s.precision, s.recall, s.f1) for name, s in result.relations.items()],
    )
    if unknown:
        say(f"Not learned, and so counted as wrong: {', '.join(map(printable, unknown))}")


def forget(settings: Forget) -> None:
    method = METHODS[_method(settings.model)]
    with model_folder.locked(settings.model):
        model = method.load(settings.model, encoder=settings.encoder)
        model.forget(*settings.relations)
        model.save(settings.model)
    say(f"The model now knows {len(model.relations)} relations.")


def undo(settings: Undo) -> None:
    model_folder.undo(settings.model)
    say(f"{settings.model} is back at its previous version. Undo again to bring the update back.")


def _load(settings: UseModel) -> RelationExtractor | IncreProtoNet:
    return METHODS[_method(settings.model)].load(settings.model, settings.device, settings.encoder)


def _method(folder: Path) -> str:
    if (method := model_folder.method_of(folder)) not in METHODS:
        raise ModelError(f"The model in {folder} is damaged, or of an unknown method: {method!r}.")
    return method


def _given(settings: Learn, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
