"""Which pairs a model has learned, as hashes: none counts twice, and a label can be corrected."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ....corpora import Example, by_relation
from ...tensors import Tensors

type Hashes = Mapping[str, Tensor]
_NONE = torch.zeros(0, dtype=torch.long)


def pair_hash(example: Example) -> int:
    """Of the text and both mentions, in 64 bits."""
    return _short(json.dumps([example.text, example.head, example.tail]))


@dataclass(frozen=True)
class Ledger:
    """Per class, the hashes of its `pairs`, and of those among them that were `corrected` to it.

    Up to format 4, a hash included the label. Those of the `labelled` kind cover the latest
    10,000 rows of a class, and each batch of its rows as a whole.
    """

    pairs: Hashes = field(default_factory=dict)
    corrected: Hashes = field(default_factory=dict)
    labelled: Hashes = field(default_factory=dict)

    def earlier(self, examples: Sequence[Example]) -> dict[int, list[str]]:
        """The classes under which any of these pairs were learned, by their hashes."""
        pairs = {pair_hash(example): example for example in examples}
        found: dict[int, list[str]] = {}
        for name, hashes in self.pairs.items():
            for each in pairs.keys() & hashes.tolist():
                found.setdefault(each, []).append(name)
        groups = by_relation(examples) if self.labelled else {}
        begun = {each: _begun(example) for each, example in pairs.items()} if groups else {}
        for name, hashes in self.labelled.items():
            known, rest = set(hashes.tolist()), _rest(name)
            old = {each: _finished(start, rest) for each, start in begun.items()}
            given = set(map(pair_hash, groups.get(name, ())))
            whole = _short(repr(sorted(old[each] for each in given))) in known
            for each in (each for each in old if old[each] in known or (whole and each in given)):
                found[each] = [*dict.fromkeys([*found.get(each, ()), name])]
        return found

    def updated(self, learned: Sequence[Example], wrong: Sequence[Example]) -> Ledger:
        """Without the `wrong` rows, and with the `learned` ones, which correct them."""
        mistaken = set(map(pair_hash, wrong))
        pairs, corrected = (_without(each, mistaken) for each in (self.pairs, self.corrected))
        labelled = _without(self.labelled, {_finished(_begun(e), _rest(e.relation)) for e in wrong})
        for name, group in by_relation(learned).items():
            hashes = list(map(pair_hash, group))
            pairs[name] = torch.cat([pairs.get(name, _NONE), torch.tensor(hashes)])
            if first := sorted(mistaken.intersection(hashes)):
                corrected[name] = torch.cat([corrected.get(name, _NONE), torch.tensor(first)])
                mistaken.difference_update(first)
        return Ledger(pairs, corrected, labelled)

    def corrections(self) -> dict[int, str]:
        return {each: name for name, hashes in self.corrected.items() for each in hashes.tolist()}

    def of(self, classes: Iterable[str]) -> Ledger:
        kept = set(classes)
        parts = (self.pairs, self.corrected, self.labelled)
        return Ledger(*({name: h for name, h in part.items() if name in kept} for part in parts))

    def saved(self, classes: Sequence[str]) -> Tensors:
        parts = {"pairs": self.pairs, "corrected": self.corrected, "ledger": self.labelled}
        return {
            f"{key}.{label}": part[name]
            for key, part in parts.items()
            for label, name in enumerate(classes)
            if name in part
        }

    @classmethod
    def restored(cls, saved: Tensors, classes: Sequence[str]) -> Ledger:
        return cls(
            *(
                {n: saved[f"{key}.{i}"] for i, n in enumerate(classes) if f"{key}.{i}" in saved}
                for key in ("pairs", "corrected", "ledger")
            )
        )


def _without(hashes: Hashes, dropped: set[int]) -> dict[str, Tensor]:
    gone = torch.tensor(list(dropped), dtype=torch.long)
    return {name: each[~torch.isin(each, gone)] for name, each in hashes.items()}


def _begun(example: Example) -> Any:
    """A hash of the older kind, up to the label. Each class would otherwise hash the text anew."""
    return hashlib.sha256(json.dumps([example.text, example.head, example.tail])[:-1].encode())


def _rest(label: str | None) -> bytes:
    return f", {json.dumps(label)}]".encode()


def _finished(begun: Any, rest: bytes) -> int:
    (digest := begun.copy()).update(rest)
    return int.from_bytes(digest.digest()[:8]) - 2**63


def _short(text: str) -> int:
    return _finished(hashlib.sha256(), text.encode())
