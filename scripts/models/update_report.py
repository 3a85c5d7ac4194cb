"""What `continual-re learn` prints."""

from ...task_nets import Evaluation, Update
from ..terminal import say, show_table

CONFUSIONS_SHOWN = 10


def show_update(update: Update, known: int) -> None:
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
        say("Accuracy comes from a dry run without the held-out rows, which were then learned too.")
        _show_confusions("Confusions on held-out rows", update.held_out)
    if update.proposed:
        reason = "the fixed ones did better" if update.held_out else "too few rows to try them on"
        verdict = "kept" if update.proposed == update.actions else f"not kept: {reason}"
        say(f"The agent's actions ({', '.join(a.label for a in update.proposed)}) were {verdict}.")
    show_check(update)
    if known < 2:
        say("The model will predict once it knows two relations.")


def _show_confusions(title: str, result: Evaluation) -> None:
    if rows := [(c.relation, c.predicted, c.rows) for c in result.confusions[:CONFUSIONS_SHOWN]]:
        show_table(title, ("relation", "taken for", "rows"), rows)


def show_check(update: Update) -> None:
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
