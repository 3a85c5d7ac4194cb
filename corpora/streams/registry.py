"""The corpora. An entry here gives one its environment, and its place in the benchmarks."""

from collections.abc import Callable
from typing import NamedTuple

from .demo import load_demo
from .fewrel import load_fewrel
from .stream import Stream
from .tacred import load_tacred


class Corpus(NamedTuple):
    """`load` takes the run and the split. The `title` is also part of the environment's id."""

    title: str
    load: Callable[[int, int], Stream]


CORPORA = {
    "fewrel": Corpus("FewRel", load_fewrel),
    "tacred": Corpus("TACRED", load_tacred),
    "demo": Corpus("Demo", load_demo),
}
