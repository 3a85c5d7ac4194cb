"""Settings that are checked when they are made, under the names that users type and models save."""

import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

from .errors import SettingError


class Rule(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str


def whole(least: int) -> Rule:
    return Rule(
        lambda v: isinstance(v, Integral) and type(v) is not bool and int(v) >= least,
        f"a whole number from {least}",
    )


def number(holds: Callable[[float], bool], expected: str) -> Rule:
    return Rule(lambda v: isinstance(v, int | float) and type(v) is not bool and holds(v), expected)


def one_of(*choices: object) -> Rule:
    return Rule(lambda value: value in choices, f"one of {choices}")


RATE = number(lambda value: 0 < value < math.inf, "above 0")
WEIGHT = number(lambda value: 0 <= value < math.inf, "0 or more")
SHARE = number(lambda value: 0 <= value <= 1, "0 to 1")
SWITCH = Rule(lambda value: isinstance(value, bool), "true or false")
# For a plain field, by its default's type.
_RULES = {int: whole(0), float: number(math.isfinite, "a number"), bool: SWITCH}


def require(name: str, value: Any, rule: Rule) -> None:
    if not rule.holds(value):
        raise SettingError(f"{name} must be {rule.expected}, not {value!r}.")


def setting[Value](name: str, default: Value, rule: Rule) -> Value:
    """A field of `Settings`. Its `name` is in the saved format, whatever the field is called."""
    return field(default=default, metadata={"name": name, "rule": rule})


@dataclass(frozen=True)
class Settings:
    """A frozen dataclass whose fields are made with `setting`, or else go by their own names."""

    def __post_init__(self) -> None:
        for name, each in self._fields().items():
            if rule := each.metadata.get("rule", _RULES.get(type(each.default))):
                require(name, value := getattr(self, each.name), rule)
                if isinstance(value, Integral) and type(value) is not bool:
                    vars(self)[each.name] = int(value)  # NumPy's are not JSON

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, each.name) for name, each in self._fields().items()}

    def changed(self, **changes: Any) -> Self:
        known = self._fields()
        if unknown := changes.keys() - known.keys():
            raise SettingError(
                f"There is no setting {min(unknown)!r}. There are: {', '.join(known)}."
            )
        return replace(self, **{known[name].name: value for name, value in changes.items()})

    def _fields(self) -> dict[str, Field[Any]]:
        return {each.metadata.get("name", each.name): each for each in fields(self)}
