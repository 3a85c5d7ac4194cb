"""The options of `continual-re extract`. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from ..choices import DocumentFormat
from .options import Reading


@dataclass(frozen=True, kw_only=True)
class Extract(Reading):
    """Print the triples of some documents, with or without their entities."""

    model: Positional[Path]
    """The model's folder."""
    files: Positional[tuple[Path, ...]]
    """Text files, folders of them, files of documents, or - for standard input."""
    format: DocumentFormat | None = None  # pyright: ignore[reportInvalidTypeForm]
    """The files' layout (default: told from their content)."""
    ner: str | None = None
    """The token classifier for documents without entities (default: dslim/bert-base-NER)."""
    min_score: float | None = None
    """The least probability of a triple (default: 0.5, if the model has a negative class)."""
    output_format: Literal["jsonl", "csv"] = "jsonl"
    """JSON Lines, or CSV for a spreadsheet. learn reads both."""
    encoder: str | None = None
    """Where the model's encoder is now, if it has moved."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
