"""Holding rows out without letting a sentence appear on both sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from .errors import DataError
from .example import Example

MIN_ROWS_TO_HOLD_OUT = 10


def hold_out(
    examples: Iterable[Example], fraction: float, seed: int
) -> tuple[tuple[Example, ...], tuple[Example, ...]]:
    """Split ``examples`` into ``(kept, held)``, each in the order given.

    About ``fraction`` of each relation is held. Rows that share a text go to the same side.
    A relation with fewer than ``MIN_ROWS_TO_HOLD_OUT`` rows is kept whole, and every relation
    keeps at least one row. The choice depends on the seed and the rows, not on their order.
    """
    if not 0 <= fraction <= 1:
        raise DataError(f"the fraction to hold out must be between 0 and 1, not {fraction}")
    rows = list(examples)
    sizes = Counter(row.relation for row in rows)
    targets = {
        relation: min(round(fraction * size), size - 1) if size >= MIN_ROWS_TO_HOLD_OUT else 0
        for relation, size in sizes.items()
    }
    sentences: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for row in rows:
        sentences[row.text][row.relation] += 1
    candidates: defaultdict[str | None, list[str]] = defaultdict(list)
    for text in sorted(sentences, key=lambda t: hashlib.sha256(f"{seed}/{t}".encode()).digest()):
        for relation in sentences[text]:
            candidates[relation].append(text)

    chosen: set[str] = set()
    held: Counter[str | None] = Counter()
    # Rare relations choose first, or a negative class in every sentence would fill its share
    # and block them. The second round lets a relation overshoot so that another is not left short.
    for slack in (1, 2):
        for relation in sorted(sizes, key=lambda name: (sizes[name], name or "")):
            for text in candidates[relation]:
                if held[relation] >= targets[relation]:
                    break
                if text not in chosen and all(
                    held[name] + count <= min(slack * targets[name], sizes[name] - 1)
                    for name, count in sentences[text].items()
                ):
                    chosen.add(text)
                    held.update(sentences[text])
    return (
        tuple(row for row in rows if row.text not in chosen),
        tuple(row for row in rows if row.text in chosen),
    )
