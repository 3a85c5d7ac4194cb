"""From probabilities to the answers that users get."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ....corpora import BadRow, Example
from ...encoders.tokenization import UNREADABLE

ANSWER_FIELDS = ("relation", "score", "top", "error")


def answer(
    example: Example | BadRow,
    probabilities: Tensor | None,
    relations: Sequence[str],
    top_k: int,
    min_score: float,
) -> dict[str, Any]:
    """The row's own fields, then ours. `probabilities`, (relations,), is None for a bad row."""
    row = dict(example.fields)
    if not row and isinstance(example, Example):
        row = {"text": example.text, "head": list(example.head), "tail": list(example.tail)}
    for name in ANSWER_FIELDS:  # the row's own, such as its true relation, must survive
        if name in row:
            free = f"input_{name}"
            while free in row:
                free = f"input_{free}"
            row[free] = row.pop(name)
    if probabilities is None:
        error = example.error if isinstance(example, BadRow) else UNREADABLE
        return row | {"relation": None, "score": None, "error": error}
    scores, labels = (part.tolist() for part in probabilities.topk(min(top_k, len(relations))))
    row |= {
        "relation": relations[labels[0]] if scores[0] >= min_score else None,
        "score": scores[0],
    }
    if top_k > 1:
        ranked = zip(labels, scores, strict=True)
        row["top"] = [{"relation": relations[label], "score": score} for label, score in ranked]
    return row
