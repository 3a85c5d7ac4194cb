"""Which rows a model has learned, as hashes, so that none counts twice."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...corpora import Example, by_relation, fingerprint

HASHES_PER_RELATION = 10_000


@dataclass(frozen=True)
class Ledger:
    """Per relation, 64-bit hashes of its latest rows, and of each batch of them as a whole."""

    hashes: Mapping[str, Tensor] = field(default_factory=dict)

    def admit(self, examples: Sequence[Example]) -> tuple[list[Example], "Ledger"]:
        """The examples that are new, each once, and the ledger that has them."""
        distinct = list(dict.fromkeys(examples))
        fresh: set[Example] = set()
        hashes = dict(self.hashes)
        for relation, group in by_relation(distinct).items():
            known = hashes[relation].tolist() if relation in hashes else []
            rows = [_short(fingerprint([example])) for example in group]
            batch, seen = (
                _short(hashlib.sha256(repr(sorted(rows)).encode()).hexdigest()),
                set(known),
            )
            new = {row: each for row, each in zip(rows, group, strict=True) if row not in seen}
            if new and batch not in seen:
                fresh.update(new.values())
                hashes[relation] = torch.tensor([*known, *new, batch][-HASHES_PER_RELATION:])
        return [example for example in distinct if example in fresh], Ledger(hashes)

    def without(self, relations: Sequence[str]) -> "Ledger":
        return Ledger({name: kept for name, kept in self.hashes.items() if name not in relations})


def _short(digest: str) -> int:
    return int(digest[:16], 16) - 2**63
