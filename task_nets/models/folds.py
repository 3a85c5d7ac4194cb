"""Which of a batch's rows are held out, to calibrate the scores and to report on."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence

from ...corpora import Example

FOLDS = 5
# A batch of up to so many rows, with a relation of fewer than so many, tells little in one fold.
FEW_ROWS, SCARCE_ROWS = 1000, 20


def held_out_folds(
    examples: Sequence[Example], known: Collection[str], seed: int, quick: bool
) -> list[list[int]]:
    """The numbers of the rows in one fold or, for few rows and a `quick` learner, in every fold.

    Rows that share a text share a fold. Outside of each fold, every relation has a row.
    There is none unless, with the `known` ones, there are two relations. Order does not matter.
    """
    counts = Counter(str(example.relation) for example in examples)
    texts: dict[str, list[int]] = {}
    for number, example in enumerate(examples):
        texts.setdefault(example.text, []).append(number)
    folds: list[list[int]] = [[] for _ in range(FOLDS)]
    held, dealt = [Counter[str]() for _ in folds], Counter[str]()
    for text in sorted(texts, key=lambda each: hashlib.sha256(f"{seed}/{each}".encode()).digest()):
        own = Counter(str(examples[number].relation) for number in texts[text])
        rarest = min(own, key=lambda name: (counts[name], name))
        fold, dealt[rarest] = dealt[rarest] % FOLDS, dealt[rarest] + 1
        if all(held[fold][name] + rows < counts[name] for name, rows in own.items()):
            folds[fold] += texts[text]
            held[fold].update(own)
    every = quick and len(examples) <= FEW_ROWS and min(counts.values()) < SCARCE_ROWS
    folds = [sorted(fold) for fold in folds if fold and len({*known, *counts}) > 1]
    return folds if every else folds[:1]


def without(fold: Collection[int], rows: int) -> list[int]:
    return sorted(set(range(rows)).difference(fold))
