"""The options of `continual-re benchmark documents`. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from ...choices import RecipeName

Part = Literal["batches", "schema", "text", "time", "memory"]


@dataclass(frozen=True)
class Documents:
    """Teach CoNLL04 in three batches, and score and time the way from raw text to triples."""

    out: Path
    """Where documents.json and the three-batch model go. Finished parts there are reused."""
    data: Path | None = None
    """A folder with train.json and the split's file (default: $CONTINUAL_RE_DATA/conll04)."""
    split: Literal["dev", "test"] = "test"
    """What is scored."""
    parts: tuple[Part, ...] = get_args(Part)
    """Three batches beside joint training, a growing schema, raw text, its time, and memory."""
    recipe: RecipeName = "fast"
    """Of every model but memory's."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    ner: str | None = None
    """The token classifier (default: dslim/bert-base-NER)."""
    memory_encoder: str = "google/bert_uncased_L-2_H-128_A-2"
    """A small encoder, beside which any growth in memory shows."""
    memory_documents: tuple[int, ...] = (1_000, 10_000)
    """How many documents to measure memory at."""
    seed: int = 0
    """It deals the documents into batches, and seeds the models."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
