"""The Gymnasium environments. Importing this package registers them."""

from typing import Any

import gymnasium

from ..corpora import CORPORA
from ..task_nets import Action
from .environment import ContinualREEnv
from .playthrough import CONTEXT, Playthrough
from .record import Pass
from .scenario import Scenario
from .wrappers import FlattenActions, KeepContext, RepeatStreams


def env_id(corpus: str) -> str:
    return f"ContinualRE-{CORPORA[corpus].title}-v0"


# Each id's options.
ENV_IDS: dict[str, dict[str, Any]] = {
    **{env_id(corpus): {"corpus": corpus} for corpus in CORPORA},
    "ContinualRE-FewRel-Budget-v0": {"corpus": "fewrel", "streams": "train", "budget": 1 / 3},
    "ContinualRE-v0": {},
}

for _id, _options in ENV_IDS.items():
    gymnasium.register(_id, f"{__name__}:ContinualREEnv", kwargs=_options)

__all__ = [
    "CONTEXT",
    "ENV_IDS",
    "Action",
    "ContinualREEnv",
    "FlattenActions",
    "KeepContext",
    "Pass",
    "Playthrough",
    "RepeatStreams",
    "Scenario",
    "env_id",
]
