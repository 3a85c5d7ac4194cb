"""What `benchmark continual` has found, filed under what each pass was."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .jobs import Result, Variant


class Kind(Enum):
    """Where a pass's actions come from. The values are only for display."""

    FIXED = "fixed"
    RELOAD = "reload"
    FUSE = "fuse"
    RESET = "reset"
    RANDOM = "random"
    AGENT = "A3C"
    AGENT_PER_RUN = "A3C per run"
    BEST_CONSTANT = "best constant"
    RANDOM_SEARCH = "random search"


@dataclass(frozen=True)
class Row:
    """`source` is the corpus that an agent searched on, if that is another one."""

    kind: Kind
    variant: Variant = ""
    with_cost: bool = False
    source: str = ""
    memory: int | None = None
    strategy: str = ""

    @property
    def label(self) -> str:
        if self.strategy or self.memory or self.variant == "joint":
            return self.strategy or self.variant or f"memory {self.memory}"
        words = [
            self.kind.value,
            "with cost" * self.with_cost,
            self.source and f"from {self.source}",
        ]
        return " ".join(filter(None, words)) + (self.variant and f", {self.variant}")


FIXED, RELOAD, JOINT = Row(Kind.FIXED), Row(Kind.RELOAD), Row(Kind.FIXED, "joint")


@dataclass
class Findings:
    """Of one corpus. `passes` holds a result per run.

    `rewards` are the searches', `constants` the triples found, and `effects` the actions' gains.
    """

    passes: dict[Row, list[Result]] = field(default_factory=dict)
    rewards: dict[Row, list[float]] = field(default_factory=dict)
    constants: dict[Row, str] = field(default_factory=dict)
    effects: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    @property
    def agent(self) -> Row:
        own = Row(Kind.AGENT_PER_RUN)
        return own if own in self.passes else Row(Kind.AGENT)

    def labelled(self) -> dict[str, Any]:
        """As JSON."""
        parts = {"passes": self.passes, "rewards": self.rewards, "constants": self.constants}
        found = {name: {row.label: v for row, v in part.items()} for name, part in parts.items()}
        return found | {"effects": self.effects}
