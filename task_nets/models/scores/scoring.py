"""From a classifier's logits to the probabilities of the relations that users know."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ....corpora import Example
from ...encoders.rows import label_numbers
from ...tensors import Tensors
from ..books.books import Books
from ..books.ledger import pair_hash
from ..folds import SCARCE_ROWS
from ..migrations import migrated_books
from .calibration import Calibration, Scored, scarce_lift
from .familiarity import Familiarity
from .metrics import Outcome


@dataclass(frozen=True)
class Scoring:
    """The `books`' classes are in the order of the logits. `lifts` are added to some of them."""

    books: Books = field(default_factory=Books)
    calibration: Calibration = field(default_factory=Calibration)
    familiarity: Familiarity = field(default_factory=Familiarity)
    lifts: Mapping[str, float] = field(default_factory=dict)

    def under(self, books: Books) -> Scoring:
        """What was fitted for a class goes with it, and a lift lasts only while it is scarce."""
        rows = books.rows
        usual = {name: each for name, each in self.familiarity.usual.items() if name in rows}
        lifts = {name: b for name, b in self.lifts.items() if 0 < rows.get(name, 0) < SCARCE_ROWS}
        return Scoring(books, self.calibration, replace(self.familiarity, usual=usual), lifts)

    def calibrated(self, examples: Sequence[Example], scored: Scored) -> Scoring:
        """With held-out rows, which are labelled with classes."""
        labels, rows, new = label_numbers(examples, self._classes), self.books.rows, self
        if not self._negative.any():
            scarce = torch.tensor([rows[name] < SCARCE_ROWS for name in self._classes])
            if lift := scarce_lift(scored.logits, labels, scarce):
                lifted = [self._classes[label] for label in labels[scarce[labels]].unique()]
                new = replace(self, lifts={**self.lifts, **dict.fromkeys(lifted, lift)})
        logits, familiarity = new._logits(examples, scored), self.familiarity
        if scored.familiarity is not None:
            right = (logits.argmax(dim=1) == labels).nonzero()[:, 0]
            values = scored.familiarity[right, labels[right]]
            familiarity = familiarity.updated(values, labels[right], rows)
        calibration = self.calibration.updated(logits, labels, self._negative)
        return replace(new, calibration=calibration, familiarity=familiarity)

    def probabilities(
        self, examples: Sequence[Example], scored: Scored, corrected: bool = True
    ) -> Tensor:
        """(rows, relations). What an unfamiliar row lacks to 1 belongs to relations not taught.

        A pair whose label was `corrected` has that label for certain.
        """
        shares = self.calibration.probabilities(self._logits(examples, scored), self._negative)
        if scored.familiarity is not None and not self._negative.any():
            top, labels = shares.max(dim=1)
            values = scored.familiarity.gather(1, labels[:, None])[:, 0]
            ceiling = self.familiarity.ceiling(values, labels, self.books.rows)
            shares *= (ceiling / top).clamp(max=1)[:, None]
        for row, example in enumerate(examples if corrected and self._corrections else ()):
            if name := self._corrections.get(pair_hash(example)):
                shares[row] = torch.arange(len(self._classes)) == self._classes.index(name)
        summed = shares.new_zeros(len(shares), len(self.books.schema.relations))
        return summed.index_add_(1, self._owners, shares).clamp_(max=1)

    def outcomes(
        self, truths: Sequence[str], probabilities: Tensor, min_score: float = 0.0
    ) -> Iterator[Outcome]:
        """What `metrics.evaluate` takes, from each row's true relation."""
        relations, labels = self.books.schema.relations, self.books.schema.labels()
        negative = torch.tensor(list(map(labels.is_negative, relations)))
        found = (*probabilities.max(dim=1), *probabilities.masked_fill(negative, 0).max(dim=1))
        for truth, score, label, best, other in zip(
            truths, *(f.tolist() for f in found), strict=True
        ):
            predicted = relations[label] if score >= min_score else None
            yield Outcome(truth, predicted, score, relations[other], best)

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        books, tensors = self.books.pack()
        fitted = {"familiarity": self.familiarity.usual, "lifts": self.lifts}
        tensors["familiarity"] = torch.tensor(self.familiarity.ratios, dtype=torch.float64)
        return {"books": books, **fitted}, tensors | self.calibration.saved()

    @classmethod
    def restored(cls, description: dict[str, Any], tensors: Tensors) -> Scoring:
        books = migrated_books(description, tensors)
        ratios = tensors.get("familiarity", torch.zeros(0)).tolist()
        return cls(
            Books.restored(description["relations"], books, tensors),
            Calibration.restored(tensors),
            Familiarity(description.get("familiarity", {}), ratios),
            description.get("lifts", {}),
        )

    @cached_property
    def _classes(self) -> tuple[str, ...]:
        return tuple(self.books.schema.names)

    @cached_property
    def _owners(self) -> Tensor:
        schema = self.books.schema
        numbers = {name: number for number, name in enumerate(schema.relations)}
        return torch.tensor([numbers[name] for name in schema.names.values()])

    @cached_property
    def _negative(self) -> Tensor:
        schema = self.books.schema
        return torch.tensor(list(map(schema.labels().is_negative, schema.names.values())))

    @cached_property
    def _corrections(self) -> dict[int, str]:
        return self.books.ledger.corrections()

    def _logits(self, examples: Sequence[Example], scored: Scored) -> Tensor:
        logits = scored.logits + torch.tensor([self.lifts.get(c, 0.0) for c in self._classes])
        if self.books.types.known:
            logits -= self.books.types.penalties(examples, self._classes) * ~self._negative
        return logits
