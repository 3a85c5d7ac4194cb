"""What `continual-re learn` prints."""

from collections.abc import Mapping

from ...task_nets import Evaluation, Update
from ..terminal import counted, printable, say, show_table

ROWS_SHOWN = 10


def show_update(update: Update, known: int) -> None:
    if not update.rows:
        say("These rows are already learned, so they were skipped. The model is unchanged.")
        show_passed_over(update.passed_over)
        return
    held_out = update.held_out.relations if update.held_out else {}
    show_table(
        f"Learned {counted(sum(update.rows.values()), 'row')}. "
        f"The model now knows {counted(known, 'relation')}.",
        ("relation", "", "rows", "held out", "precision", "recall", "F1"),
        [
            (name, "new" if name in update.new else "", rows)
            + ((s.rows, s.precision, s.recall, s.f1) if (s := held_out.get(name)) else (None,) * 4)
            for name, rows in update.rows.items()
        ],
    )
    if update.held_out:
        _show_held_out(update.held_out, known)
    if update.negative_class:
        say(f"The negative class is {printable(update.negative_class)}.")
    else:
        say("There is no negative class, so without a minimum score every pair gets a relation.")
    if update.skipped:
        say(f"Skipped as duplicates or already learned: {counted(update.skipped, 'row')}.")
    show_passed_over(update.passed_over)
    _show_labels(update)
    if update.proposed:
        reason = "the fixed ones did better" if update.held_out else "too few rows to try them on"
        verdict = "kept" if update.proposed == update.actions else f"not kept: {reason}"
        say(f"The agent's actions ({', '.join(a.label for a in update.proposed)}) were {verdict}.")
    show_check(update)
    if known < 2:
        say("The model will predict once it knows two relations.")


def show_passed_over(reasons: Mapping[str, int]) -> None:
    if reasons:
        show_table("Passed over", ("what", "count"), reasons.items())


def show_check(update: Update) -> None:
    if update.after is None:
        return
    before = update.before.relations if update.before else {}
    show_table(
        "F1 on the check rows",
        ("relation", "rows", "before", "after"),
        [
            (name, score.rows, before[name].f1 if name in before else None, score.f1)
            for name, score in update.after.relations.items()
        ],
    )
    if update.before and update.drop is not None:
        old = update.before.micro_f1
        say(f"Relations known before: micro-F1 {old:.1f} before, {old - update.drop:.1f} after.")
    say(f"All check rows: micro-F1 {update.after.micro_f1:.1f} after.")


def _show_held_out(result: Evaluation, known: int) -> None:
    say(
        f"On {counted(result.rows, 'row')}, held out at first and then learned too: precision "
        f"{result.precision:.1f}, recall {result.recall:.1f}, micro-F1 {result.micro_f1:.1f}."
    )
    if len(result.relations) < known:
        say(
            f"They are of {len(result.relations)} of the {known} relations, and speak for no other."
        )
    if rows := [(c.relation, c.predicted, c.rows) for c in result.confusions[:ROWS_SHOWN]]:
        show_table("Confusions on held-out rows", ("relation", "taken for", "rows"), rows)


def _show_labels(update: Update) -> None:
    if update.corrections:
        show_table(
            f"Corrected the labels of {counted(sum(update.corrections.values()), 'pair')}",
            ("from", "to", "pairs"),
            [(*labels, pairs) for labels, pairs in update.corrections.items()],
        )
    if several := update.several_labels:
        first = f" (the first {ROWS_SHOWN})" if len(several) > ROWS_SHOWN else ""
        show_table(
            f"Learned all the labels of {counted(len(several), 'pair')} with several{first}",
            ("head", "tail", "labels", "where"),
            [
                (one.head_text, one.tail_text, ", ".join(str(r.relation) for r in rows), one.origin)
                for rows in several[:ROWS_SHOWN]
                for one in rows[:1]
            ],
        )
