"""Teaching documents in batches, scored on all pairs of the given entities."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from ....corpora import Document, as_examples
from ....task_nets import DEFAULT_ENCODER, RelationExtractor
from ....task_nets.models.extractor import evaluation_of
from .memo import Memo
from .options import Documents

BATCHES = 3
type Figures = list[dict[str, Any]]


@dataclass(frozen=True)
class Teaching:
    settings: Documents
    train: Sequence[Document]
    scored: Sequence[Document]

    @cached_property
    def batches(self) -> list[list[Document]]:
        dealt = random.Random(self.settings.seed).sample(self.train, len(self.train))
        return [dealt[number::BATCHES] for number in range(BATCHES)]

    @cached_property
    def in_batches(self) -> RelationExtractor:
        return self._taught(self.batches)

    @cached_property
    def memo(self) -> Memo:
        return Memo(self._new().learner.featurizer)

    def full_schema(self) -> Figures:
        """Three batches beside joint training, with and without types and the first stage."""
        typed, figures = list(as_examples(self.scored)), []
        untyped = [replace(each, head_type=None, tail_type=None) for each in typed]
        models = {
            "three batches": self.in_batches,
            "joint": self._taught([[*chain(*self.batches)]]),
        }
        for name, model in models.items():
            for types, examples in (("given", typed), ("none", untyped)):
                whole = evaluation_of(self.memo.read(examples), model.state, model.scoring)
                (verdicts := self.memo.verdicts).clear()
                result = model.evaluate(examples)
                figures.append(
                    {
                        "taught": name,
                        "types": types,
                        "precision": result.precision,
                        "recall": result.recall,
                        "micro-F1": result.micro_f1,
                        "emitted calibration error": result.emitted_calibration_error,
                        "F1 with no first stage": whole.micro_f1,
                        "% kept": 100 * verdicts[True] / verdicts.total() if verdicts else None,
                    }
                )
        return figures

    def growing_schema(self) -> Figures:
        """Relations arrive by name. Until then their pairs are negatives, or else left out."""
        names = sorted({r.relation for d in self.train for r in d.relations or () if r.relation})
        arrivals = {name: place * BATCHES // len(names) for place, name in enumerate(names)}
        schemas = [{n for n in names if arrivals[n] <= number} for number in range(BATCHES)]
        figures = {name: {"relation": name, "from batch": arrivals[name] + 1} for name in names}
        figures["all"] = {"relation": "all", "from batch": None}
        for earlier, left_out in (("negative", False), ("left out", True)):
            model = self._taught(
                [_within(each, schema, left_out) for each in batch]
                for batch, schema in zip(self.batches, schemas, strict=True)
            )
            result = model.evaluate(self.scored)
            scores = {name: (each.f1, each.recall) for name, each in result.relations.items()}
            scores["all"] = result.micro_f1, result.recall
            for name, row in figures.items():
                f1, recall = scores.get(name, (None, None))
                row |= {f"F1, {earlier}": f1, f"recall, {earlier}": recall}
        return list(figures.values())

    def _new(self) -> RelationExtractor:
        given = self.settings
        encoder = given.encoder or DEFAULT_ENCODER
        return RelationExtractor(encoder, given.recipe, seed=given.seed, device=given.device)

    def _taught(self, batches: Iterable[Sequence[Document]]) -> RelationExtractor:
        model = self._new()
        model.learner = replace(model.learner, featurizer=self.memo)
        for batch in batches:
            model.learn(batch)
        return model


def _within(document: Document, schema: Collection[str], left_out: bool) -> Document:
    """As annotated under a `schema`. A relation without a label gives no row, and no negative."""
    relations = [
        each if each.relation in schema else each._replace(relation=None)
        for each in document.relations or ()
        if left_out or each.relation in schema
    ]
    return replace(document, relations=relations)
