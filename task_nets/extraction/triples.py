"""The triples of a stream of documents."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from torch import Tensor

from ...corpora import BadRow, Document, Example, Pair, as_documents, document_pairs, triple
from ..encoders.tokenization import UNREADABLE
from ..errors import SettingError
from .tagger import Tagger

MIN_SCORE = 0.5


class PairModel(Protocol):
    """What extraction asks of a `Model`."""

    @property
    def relations(self) -> tuple[str, ...]: ...

    @property
    def negative_class(self) -> str | None: ...

    def knows_types(self, types: Iterable[str]) -> bool: ...

    def probabilities(
        self, rows: Iterable[Example | BadRow]
    ) -> Iterator[tuple[Example | BadRow, Tensor | None]]: ...


def threshold(model: PairModel, min_score: float | None) -> float:
    if min_score is None and not model.negative_class:
        raise SettingError(
            "Most pairs in a text have no relation, and this model was taught no such pair, so "
            "most of its triples would be wrong. Teach it annotated documents, whose other pairs "
            "become negatives, or rows labelled no_relation. To go on as it is, give --min-score "
            "(in Python, min_score=)."
        )
    return MIN_SCORE if min_score is None else min_score


def triples(
    model: PairModel,
    items: Any,
    tagger: Tagger,
    min_score: float,
    skipped: Counter[str] | None,
    on_error: Callable[[str], object] | None,
) -> Iterator[dict[str, Any]]:
    """See `Model.extract`."""
    counts = Counter[str]() if skipped is None else skipped
    report = on_error or logging.getLogger(__name__).warning
    waiting: deque[tuple[Document, Pair]] = deque()

    def documents() -> Iterator[Document]:
        for found in as_documents(items, skipped=counts):
            if isinstance(found, BadRow):
                counts["documents with an error"] += 1
                report(found.error)
            else:  # annotated relations would add pairs across sentences, and repeat others
                yield replace(found, relations=None)

    def examples() -> Iterator[Example]:
        for document, tagged in tagger.documents(documents(), counts):
            typed = not tagged or model.knows_types(tagger.types)
            for pair in document_pairs(document, counts):
                waiting.append((document, pair))
                yield (
                    pair.example if typed else replace(pair.example, head_type=None, tail_type=None)
                )

    named = {i: name for i, name in enumerate(model.relations) if name != model.negative_class}
    reported = None
    for _, shares in model.probabilities(examples()):
        document, pair = waiting.popleft()
        if shares is None:
            counts["pairs in sentences that the encoder cannot read"] += 1
            if document is not reported:
                report(f"{document.origin}: {UNREADABLE}")
            reported = document
            continue
        scores = shares.tolist()
        if scores[best := max(named, key=scores.__getitem__)] >= min_score:
            yield triple(pair, document, named[best], scores[best])
