"""Accuracy, F1 and calibration error of predictions, as percentages."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ....corpora import is_negative

BINS = 15
THRESHOLDS = 20


class Outcome(NamedTuple):
    """A row's true `relation`, and the `predicted` one with its `score`.

    The `candidate` is the likeliest relation but for the negative class.
    """

    relation: str
    predicted: str | None
    score: float
    candidate: str
    candidate_score: float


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
class AtThreshold:
    """Of the `triples` whose relation has a probability of at least `min_score`."""

    min_score: float
    triples: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Evaluation:
    """Precision, recall and F1 leave the negative class out. Macro-F1 is over relations with rows.

    `calibration_error` is the expected gap between score and accuracy, over 15 equal bins, and
    `emitted_calibration_error` is that of the answers that name a relation. `confusions` come
    most frequent first.
    """

    rows: int
    accuracy: float
    precision: float
    recall: float
    micro_f1: float
    macro_f1: float
    calibration_error: float
    emitted_calibration_error: float
    relations: dict[str, RelationScore]
    confusions: list[Confusion]
    thresholds: list[AtThreshold]


def evaluate(
    outcomes: Iterable[Outcome], negative: Callable[[str | None], bool] = is_negative
) -> Evaluation:
    """Score a stream of outcomes in constant memory."""
    pairs: Counter[tuple[str, str | None]] = Counter()
    candidates: Counter[tuple[int, bool]] = Counter()
    gaps, emitted_gaps = [0.0] * BINS, [0.0] * BINS
    for relation, predicted, score, candidate, candidate_score in outcomes:
        silent = predicted is None or negative(predicted)
        predicted = relation if silent and negative(relation) else predicted
        pairs[relation, predicted] += 1
        candidates[int(candidate_score * THRESHOLDS), candidate == relation] += 1
        for sums in (gaps,) if silent else (gaps, emitted_gaps):
            sums[min(int(score * BINS), BINS - 1)] += score - (predicted == relation)

    actual: Counter[str] = Counter()
    guessed: Counter[str | None] = Counter()
    for (relation, predicted), rows in pairs.items():
        actual[relation] += rows
        guessed[predicted] += rows
    right = {name: pairs[name, name] for name in actual}
    relations = {
        name: RelationScore(rows, *_scores(right[name], guessed[name], rows))
        for name, rows in actual.items()
    }
    positive = [name for name in actual if not negative(name)]
    claimed = sum(rows for name, rows in guessed.items() if name and not negative(name))
    true = sum(actual[name] for name in positive)

    def at(step: int) -> AtThreshold:
        kept = [(hit, rows) for (place, hit), rows in candidates.items() if place >= step]
        triples, hits = sum(rows for _, rows in kept), sum(rows for hit, rows in kept if hit)
        return AtThreshold(step / THRESHOLDS, triples, *_scores(hits, triples, true))

    return Evaluation(
        actual.total(),
        _percent(sum(right.values()), actual.total()),
        *_scores(sum(right[name] for name in positive), claimed, true),
        fmean([relations[name].f1 for name in positive] or [0.0]),
        _percent(sum(map(abs, gaps)), actual.total()),
        _percent(sum(map(abs, emitted_gaps)), claimed),
        relations,
        [Confusion(*pair, rows) for pair, rows in pairs.most_common() if pair[0] != pair[1]],
        [at(step) for step in range(1, THRESHOLDS)],
    )


def _scores(right: int, claimed: int, true: int) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    return _percent(right, claimed), _percent(right, true), _percent(2 * right, claimed + true)


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0
