"""Examples, documents, file readers, and corpora as streams of tasks. Nothing here needs torch."""

from .documents.document import Document, Entity, Relation
from .documents.entities import MAX_MENTIONS, as_entities, mention_pairs
from .documents.pairs import MAX_SENTENCE_ENTITIES, Pair, document_pairs
from .documents.sentences import sentence_spans
from .documents.triples import triple, write_triples
from .errors import ContinualREError, DataError
from .example import MAX_TEXT_CHARACTERS, BadRow, Example, Span, fingerprint
from .folders import cache_folder
from .holdout import hold_out
from .labels import NEGATIVE, Labels, is_negative, label_key
from .readers.files import DOCUMENT_FORMATS, FORMATS
from .sources import as_documents, as_examples, examples_or_errors, read_documents, read_examples
from .streams.demo import load_demo
from .streams.fewrel import fewrel_relations, load_fewrel
from .streams.registry import CORPORA
from .streams.stream import Stream, Task, by_relation
from .streams.tacred import load_tacred
from .streams.user_files import load_files

__all__ = [
    "CORPORA",
    "DOCUMENT_FORMATS",
    "FORMATS",
    "MAX_MENTIONS",
    "MAX_SENTENCE_ENTITIES",
    "MAX_TEXT_CHARACTERS",
    "NEGATIVE",
    "BadRow",
    "ContinualREError",
    "DataError",
    "Document",
    "Entity",
    "Example",
    "Labels",
    "Pair",
    "Relation",
    "Span",
    "Stream",
    "Task",
    "as_documents",
    "as_entities",
    "as_examples",
    "by_relation",
    "cache_folder",
    "document_pairs",
    "examples_or_errors",
    "fewrel_relations",
    "fingerprint",
    "hold_out",
    "is_negative",
    "label_key",
    "load_demo",
    "load_fewrel",
    "load_files",
    "load_tacred",
    "mention_pairs",
    "read_documents",
    "read_examples",
    "sentence_spans",
    "triple",
    "write_triples",
]
