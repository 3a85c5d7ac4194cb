"""Examples, file readers, and corpora as streams of tasks. Nothing here needs torch."""

from .errors import ContinualREError, DataError
from .example import MAX_TEXT_CHARACTERS, Example, fingerprint, is_negative
from .fewrel import fewrel_relations, load_fewrel
from .folders import cache_folder
from .holdout import hold_out
from .mentions import MAX_MENTIONS, mention_pairs
from .stream import Stream, Task, by_relation
from .tacred import load_tacred

__all__ = [
    "MAX_MENTIONS",
    "MAX_TEXT_CHARACTERS",
    "ContinualREError",
    "DataError",
    "Example",
    "Stream",
    "Task",
    "by_relation",
    "cache_folder",
    "fewrel_relations",
    "fingerprint",
    "hold_out",
    "is_negative",
    "load_fewrel",
    "load_tacred",
    "mention_pairs",
]
