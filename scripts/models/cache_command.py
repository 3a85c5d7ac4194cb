"""`continual-re cache`."""

from ...task_nets import FeatureCache
from ..terminal import say
from .options import Cache


def cache(settings: Cache) -> None:
    features = FeatureCache()
    if settings.clear:
        features.clear()
    sizes = [size for _, size in features.entries()]
    say(
        f"{features.folder}: {len(sizes)} entries, "
        f"{sum(sizes) / 1e9:.2f} of {features.limit / 1e9:g} GB"
    )
