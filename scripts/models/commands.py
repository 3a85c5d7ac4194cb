"""`continual-re learn`, `predict`, `evaluate`, `forget`, `rename` and `undo`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...corpora import DataError, examples_or_errors, is_negative, read_examples
from ...task_nets import (
    Evaluation,
    IncreProtoNet,
    ModelError,
    RelationExtractor,
    SettingError,
    UpdateRefused,
)
from ...task_nets.models import folder as model_folder
from ..terminal import printable, progress_bars, say, show_table
from .options import Evaluate, Forget, Learn, Predict, Reading, Rename, Undo
from .update_report import show_check, show_passed_over, show_update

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

    reading = reading_options(settings)
    examples = [row for file in settings.files for row in read_examples(file, **reading)]
    options = _given(settings, "actions", "max_drop", "negative")
    if settings.check:
        options["check"] = list(read_examples(settings.check, **reading_options(settings)))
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
    show_update(replace(update, passed_over=reading["skipped"]), len(model.relations))
    if settings.new and isinstance(model, RelationExtractor):
        recipe = model.learner.recipe
        kept = f"up to {recipe.sentences_kept} sentences a relation, in plain text"
        kept = kept if recipe.sentences_kept else "no sentences"
        say(f"Recipe: {recipe.name}. The model holds {kept}.")


def predict(settings: Predict) -> None:
    reading = reading_options(settings)
    model = load(settings.model, settings.encoder, settings.device)
    rows = examples_or_errors(settings.file, **reading)
    total, failed, first = 0, 0, None
    for answer in model.predict_stream(rows, top_k=settings.top_k, min_score=settings.min_score):
        sys.stdout.write(json.dumps(answer) + "\n")
        total, failed = total + 1, failed + (answer["score"] is None)
        first = first or answer.get("error")
    for reason, count in reading["skipped"].items():
        print(f"Passed over {printable(reason)}: {count}", file=sys.stderr)
    if failed:
        raise DataError(f"{failed} of {total} rows have an error and no answer. The first: {first}")


def evaluate(settings: Evaluate) -> None:
    from .pictures import check_picture, plot_confusions, plot_thresholds

    for path in filter(None, (settings.curve, settings.confusions)):
        check_picture(path)
    reading = reading_options(settings)
    model = load(settings.model, settings.encoder, settings.device)
    result = model.evaluate(read_examples(settings.file, **reading), min_score=settings.min_score)
    unknown = [name for name in result.relations if not model.knows(name) and not is_negative(name)]
    if settings.json:
        more = {"unknown_relations": unknown, "passed_over": reading["skipped"]}
        print(json.dumps(asdict(result) | more, indent=1))
    else:
        _show_evaluation(result)
        show_passed_over(reading["skipped"])
        if unknown:
            say(f"Not learned, and so counted as wrong: {', '.join(map(printable, unknown))}")
    if settings.curve:
        plot_thresholds(result, settings.curve)
    if settings.confusions:
        plot_confusions(result, settings.confusions)


def forget(settings: Forget) -> None:
    with _changed(settings) as model:
        model.forget(*settings.relations)
    say(f"The model now knows {len(model.relations)} relations.")


def rename(settings: Rename) -> None:
    with _changed(settings) as model:
        model.rename(settings.old, settings.new)
    event = model.scoring.books.history[-1]
    done = "Merged {} into {}." if event["action"] == "merge" else "Renamed {} to {}."
    say(done.format(printable(event["relation"]), printable(event["to"])))


def undo(settings: Undo) -> None:
    model_folder.undo(settings.model)
    say(f"{settings.model} is back at its previous version. Undo again to bring the update back.")


def load(folder: Path, encoder: str | None, device: str) -> RelationExtractor | IncreProtoNet:
    return METHODS[_method(folder)].load(folder, device, encoder)


def reading_options(settings: Reading) -> dict[str, Any]:
    """What the readers take. `skipped` fills as they read."""
    if wrong := [each for each in settings.columns if "=" not in each]:
        raise SettingError(f"--columns takes NAME=COLUMN, such as text=Satz, not {wrong[0]!r}.")
    columns = dict(each.split("=", 1) for each in settings.columns)
    given = {"format": settings.format, "encoding": settings.encoding, "columns": columns}
    return given | {"skipped": Counter[str]()}


@contextmanager
def _changed(settings: Forget | Rename) -> Iterator[RelationExtractor | IncreProtoNet]:
    """The model, which is then saved. This work is too light to need a GPU."""
    _method(settings.model)  # locking would create a folder that is not there
    with model_folder.locked(settings.model):
        yield (model := load(settings.model, settings.encoder, "cpu"))
        model.save(settings.model)


def _show_evaluation(result: Evaluation) -> None:
    show_table(
        f"{result.rows} rows: accuracy {result.accuracy:.1f}, precision {result.precision:.1f}, "
        f"recall {result.recall:.1f}, micro-F1 {result.micro_f1:.1f}, "
        f"macro-F1 {result.macro_f1:.1f}",
        ("relation", "rows", "precision", "recall", "F1"),
        [(name, s.rows, s.precision, s.recall, s.f1) for name, s in result.relations.items()],
    )
    show_table(
        "The triples that a minimum score keeps",
        ("minimum", "triples", "precision", "recall", "F1"),
        [
            (f"{t.min_score:.1f}", t.triples, t.precision, t.recall, t.f1)
            for t in result.thresholds[1::2]
        ],
    )
    say(
        f"Scores are off by {result.emitted_calibration_error:.1f} points on the answers that name "
        f"a relation, and by {result.calibration_error:.1f} on all (calibration error)."
    )


def _method(folder: Path) -> str:
    if (method := model_folder.method_of(folder)) not in METHODS:
        raise ModelError(f"The model in {folder} is damaged, or of an unknown method: {method!r}.")
    return method


def _given(settings: Learn, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
