"""Continual relation extraction. The model is imported, and torch with it, on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .task_nets import RelationExtractor

__all__ = ["RelationExtractor"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import task_nets

    return getattr(task_nets, name)
