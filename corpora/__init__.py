"""Examples, file readers, and corpora as streams of tasks. Nothing here needs torch."""

from .errors import ContinualREError, DataError
from .example import MAX_TEXT_CHARACTERS, Example, fingerprint
from .folders import cache_folder
from .holdout import hold_out
from .labels import NEGATIVE, Labels, is_negative, label_key
from .mentions import MAX_MENTIONS, mention_pairs
from .readers.files import FORMATS, read_examples
from .sources import as_examples
from .streams.demo import load_demo
from .streams.fewrel import fewrel_relations, load_fewrel
from .streams.registry import CORPORA
from .streams.stream import Stream, Task, by_relation
from .streams.tacred import load_tacred
from .streams.user_files import load_files

__all__ = [
    "CORPORA",
    "FORMATS",
    "MAX_MENTIONS",
    "MAX_TEXT_CHARACTERS",
    "NEGATIVE",
    "ContinualREError",
    "DataError",
    "Example",
    "Labels",
    "Stream",
    "Task",
    "as_examples",
    "by_relation",
    "cache_folder",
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
    "read_examples",
]
