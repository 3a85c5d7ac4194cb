"""From a classifier's logits to the probabilities of the relations that users know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ....corpora import Example
from ...encoders.rows import label_numbers
from ..books.books import Books
from ..books.ledger import pair_hash
from .calibration import Calibration, Scored
from .metrics import Outcome


@dataclass(frozen=True)
class Scoring:
    """The `books`' classes are in the order of the logits."""

    books: Books
    calibration: Calibration

    def calibrated(self, examples: Sequence[Example], scored: Scored) -> "Scoring":
        """With held-out rows, which are labelled with classes."""
        labels = label_numbers(examples, self._classes)
        calibration = self.calibration.updated(
            self._typed(examples, scored), labels, self._negative
        )
        return replace(self, calibration=calibration)

    def probabilities(
        self, examples: Sequence[Example], scored: Scored, corrected: bool = True
    ) -> Tensor:
        """(rows, relations). A pair whose label was `corrected` has that label for certain."""
        shares = self.calibration.probabilities(self._typed(examples, scored), self._negative)
        for row, example in enumerate(examples if corrected and self._corrections else ()):
            if name := self._corrections.get(pair_hash(example)):
                shares[row] = functional.one_hot(
                    torch.tensor(self._classes.index(name)), len(self._classes)
                )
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

    def _typed(self, examples: Sequence[Example], scored: Scored) -> Scored:
        if not self.books.types.known:
            return scored
        penalties = self.books.types.penalties(examples, self._classes)
        return scored._replace(logits=scored.logits - penalties * ~self._negative)
