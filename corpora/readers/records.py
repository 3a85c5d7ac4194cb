"""What every container of rows yields."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..example import BadRow


class Record(NamedTuple):
    """A row as its container has it, before its layout is looked at.

    Attributes:
        origin: where it is, such as ``"rows.csv, line 7"``.
        group: the key under which it was listed, which FewRel uses as its label.
        label_names: what integer labels stand for.
        layout: its layout, where something other than the row's own keys settles that.
    """

    origin: str
    row: object
    group: str | None = None
    label_names: Sequence[str] = ()
    layout: str | None = None


Records = Iterator[Record | BadRow]
