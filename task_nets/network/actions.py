"""The six actions of DCREN's section 4.2.3."""

from collections.abc import Iterable
from enum import IntEnum
from operator import index
from typing import Any

from ..errors import SettingError

BLOCKS = ("top", "middle", "bottom")


class Action(IntEnum):
    """What happens to one block of the funnel before a task is learned."""

    RELOAD = 0
    FUSE = 1
    ADD = 2
    REMOVE = 3
    RESET = 4
    PROTECT = 5

    @property
    def label(self) -> str:
        return self.name.lower()


type Actions = tuple[Action, ...]


def parse_actions(actions: str | Iterable[Any]) -> Actions:
    """One action per block, from names, numbers, or a string such as "reload,fuse,add"."""
    try:
        parsed = tuple(
            Action[each.strip().upper()] if isinstance(each, str) else Action(index(each))
            for each in (actions.split(",") if isinstance(actions, str) else actions)
        )
    except KeyError, TypeError, ValueError:
        parsed = ()
    if len(parsed) != len(BLOCKS):
        names = ", ".join(action.label for action in Action)
        raise SettingError(f"actions must be three of {names}, not {actions!r}.")
    return parsed
