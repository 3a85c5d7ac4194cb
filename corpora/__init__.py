"""Examples, file readers, and corpora as streams of tasks. Nothing here needs torch."""

from .demo_stream import load_demo
from .errors import ContinualREError, DataError
from .example import MAX_TEXT_CHARACTERS, Example, fingerprint, is_negative
from .fewrel import fewrel_relations, load_fewrel
from .file_stream import load_files
from .files import FORMATS, read_examples
from .folders import cache_folder
from .holdout import hold_out
from .mentions import MAX_MENTIONS, mention_pairs
from .sources import as_examples
from .stream import Stream, Task, by_relation
from .tacred import load_tacred

__all__ = [
    "FORMATS",
    "MAX_MENTIONS",
    "MAX_TEXT_CHARACTERS",
    "ContinualREError",
    "DataError",
    "Example",
    "Stream",
    "Task",
    "as_examples",
    "by_relation",
    "cache_folder",
    "fewrel_relations",
    "fingerprint",
    "hold_out",
    "is_negative",
    "load_demo",
    "load_fewrel",
    "load_files",
    "load_tacred",
    "mention_pairs",
    "read_examples",
]
