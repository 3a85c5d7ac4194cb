"""`continual-re learn`, `predict`, `evaluate`, `forget` and `undo`."""

import json
import sys
from dataclasses import asdict
from functools import partial
from typing import Any

from ..corpora import DataError, read_examples
from ..task_nets import (
    Evaluation,
    ModelError,
    RelationExtractor,
    SettingError,
    Update,
    UpdateRefused,
    model_folder,
)
from ..task_nets.tokenization import UNREADABLE
from .commands import Evaluate, Forget, Learn, Predict, Undo, UseModel
from .terminal import printable, progress_bars, say, show_table

CONFUSIONS_SHOWN = 10


def learn(settings: Learn) -> None:
    creation: dict[str, Any] = {
        name: getattr(settings, name)
        for name in ("recipe", "trainable_layers", "seed")
        if getattr(settings, name) is not None
    }
    if creation and not settings.new:
        raise SettingError(f"--{next(iter(creation)).replace('_', '-')} goes with --new.")
    if settings.actions and settings.agent:
        raise SettingError("Give --actions or --agent, not both.")
    if not settings.files:
        raise SettingError("Name at least one file to learn from.")
    if not settings.new and not settings.model.exists():
        raise ModelError(f"There is no model in {settings.model}. Add --new to create one.")
    examples = [
        row for file in settings.files for row in read_examples(file, format=settings.format)
    ]
    check = list(read_examples(settings.check, format=settings.format)) if settings.check else None
    propose = None
    if settings.agent:
        from ..agents import greedy_actions, load_agent

        propose = partial(greedy_actions, load_agent(settings.agent))

    # The lock spans the whole update, so a second command builds on this one's result.
    with model_folder.locked(settings.model), progress_bars() as bars:
        if not settings.new:
            model = RelationExtractor.load(settings.model, settings.device, settings.encoder)
        elif model_folder.holds_model(settings.model):
            raise ModelError(
                f"{settings.model} already holds a model. Leave out --new to add to it."
            )
        else:
            creation |= {"encoder": settings.encoder} if settings.encoder else {}
            model = RelationExtractor(device=settings.device, **creation)
        bar = bars.add_task("encoding sentences", total=len(examples))
        try:
            update = model.learn(
                examples,
                settings.actions,
                propose=propose,
                check=check,
                max_drop=settings.max_drop,
                progress=partial(bars.advance, bar),
            )
        except UpdateRefused as refusal:
            _show_check(refusal.update)
            raise
        if update.rows:
            model.save(settings.model)
    _show_update(update, len(model.relations))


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
    model_folder.current_id(settings.model)  # or the lock would create the folder
    with model_folder.locked(settings.model):
        model = RelationExtractor.load(settings.model, encoder=settings.encoder)
        model.forget(*settings.relations)
        model.save(settings.model)
    say(f"The model now knows {len(model.relations)} relations.")


def undo(settings: Undo) -> None:
    model_folder.undo(settings.model)
    say(f"{settings.model} is back at its previous version. Undo again to bring the update back.")


def _load(settings: UseModel) -> RelationExtractor:
    return RelationExtractor.load(settings.model, settings.device, settings.encoder)


def _show_update(update: Update, known: int) -> None:
    if not update.rows:
        say("These rows are already learned, so they were skipped. The model is unchanged.")
        return
    held_out = update.held_out.relations if update.held_out else {}
    show_table(
        f"Learned {sum(update.rows.values())} rows. The model now knows {known} relations.",
        ("relation", "rows", "held out", "accuracy"),
        [
            (name, rows, *((s.rows, s.recall) if (s := held_out.get(name)) else (None, None)))
            for name, rows in update.rows.items()
        ],
    )
    if update.skipped:
        say(f"Skipped {update.skipped} rows that were duplicates or already learned.")
    if update.held_out:
        say("Accuracy comes from a trial without the held-out rows, which were then learned too.")
        _show_confusions("Confusions on held-out rows", update.held_out)
    if update.proposed:
        verdict = "kept" if update.proposed == update.actions else "not kept: the fixed did better"
        say(f"The agent's actions ({', '.join(a.label for a in update.proposed)}) were {verdict}.")
    _show_check(update)
    if known < 2:
        say("The model will predict once it knows two relations.")


def _show_confusions(title: str, result: Evaluation) -> None:
    if rows := [(c.relation, c.predicted, c.rows) for c in result.confusions[:CONFUSIONS_SHOWN]]:
        show_table(title, ("relation", "taken for", "rows"), rows)


def _show_check(update: Update) -> None:
    if update.after is None:
        return
    before = update.before.relations if update.before else {}
    show_table(
        "Accuracy on the check rows",
        ("relation", "rows", "before", "after"),
        [
            (name, score.rows, before[name].recall if name in before else None, score.recall)
            for name, score in update.after.relations.items()
        ],
    )
    if update.before and update.drop is not None:
        old = update.before.accuracy
        say(f"Relations known before: {old:.1f} before, {old - update.drop:.1f} after.")
    say(f"All check rows: {update.after.accuracy:.1f} after.")
