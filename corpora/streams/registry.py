"""The corpora. An entry here gives one its environment, and its place in the benchmarks."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .demo import load_demo
from .fewrel import load_fewrel
from .stream import Stream
from .tacred import load_tacred


class Corpus(NamedTuple):
    """`load` takes the run and the split. The `title` is also part of the environment's id.

    `search` has the settings in which that recipe differs on this corpus.
    """

    title: str
    load: Callable[[int, int], Stream]
    search: Mapping[str, Any] = {}


# The usual funnel separates the demo's few rows even untrained. This one has to learn to.
_NARROW = {"widths": (32, 32, 32), "steps": 40}
_NARROW |= {"learning_rate": 1e-2, "classifier_learning_rate": 1e-3}

CORPORA = {
    "fewrel": Corpus("FewRel", load_fewrel),
    "tacred": Corpus("TACRED", load_tacred),
    "demo": Corpus("Demo", load_demo, _NARROW),
}
