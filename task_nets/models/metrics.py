"""Accuracy, F1 and calibration error of predictions, as percentages."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from ...corpora import is_negative

BINS = 15


@dataclass(frozen=True)
class RelationScore:
    """`recall` is the accuracy on the relation's own rows."""

    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Confusion:
    relation: str
    predicted: str | None
    rows: int


@dataclass(frozen=True)
class Evaluation:
    """Both F1 scores leave the negative class out. Macro-F1 is over relations that have rows.

    `calibration_error` is the expected gap between score and accuracy, over 15 equal bins.
    `confusions` come most frequent first.
    """

    rows: int
    accuracy: float
    micro_f1: float
    macro_f1: float
    calibration_error: float
    relations: dict[str, RelationScore]
    confusions: list[Confusion]


def evaluate(outcomes: Iterable[tuple[str, str | None, float]]) -> Evaluation:
    """Score a stream of (relation, predicted relation, its probability) in constant memory."""
    pairs: Counter[tuple[str, str | None]] = Counter()
    gaps = [0.0] * BINS
    for relation, predicted, score in outcomes:
        # A file and a model may spell the negative class differently.
        if is_negative(relation) and (predicted is None or is_negative(predicted)):
            predicted = relation
        pairs[relation, predicted] += 1
        gaps[min(int(score * BINS), BINS - 1)] += score - (predicted == relation)

    actual: Counter[str] = Counter()
    guessed: Counter[str | None] = Counter()
    for (relation, predicted), rows in pairs.items():
        actual[relation] += rows
        guessed[predicted] += rows
    right = {name: pairs[name, name] for name in actual}
    relations = {
        name: RelationScore(
            rows,
            _percent(right[name], guessed[name]),
            _percent(right[name], rows),
            _percent(2 * right[name], rows + guessed[name]),
        )
        for name, rows in actual.items()
    }
    positive = [name for name in actual if not is_negative(name)]
    claimed = sum(rows for name, rows in guessed.items() if name and not is_negative(name))
    return Evaluation(
        actual.total(),
        _percent(sum(right.values()), actual.total()),
        _percent(2 * sum(right[n] for n in positive), claimed + sum(actual[n] for n in positive)),
        fmean([relations[name].f1 for name in positive] or [0.0]),
        _percent(sum(map(abs, gaps)), actual.total()),
        relations,
        [Confusion(*pair, rows) for pair, rows in pairs.most_common() if pair[0] != pair[1]],
    )


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0
