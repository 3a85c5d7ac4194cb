"""The Gymnasium environments. Importing this package registers them."""

import gymnasium

from ..task_nets import Action
from .course import Course
from .environment import ContinualREEnv
from .wrappers import FlattenActions

ENV_IDS = {
    "ContinualRE-FewRel-v0": "fewrel",
    "ContinualRE-TACRED-v0": "tacred",
    "ContinualRE-Demo-v0": "demo",
    "ContinualRE-v0": None,
}

for _id, _corpus in ENV_IDS.items():
    gymnasium.register(_id, f"{__name__}:ContinualREEnv", kwargs={"corpus": _corpus})

__all__ = ["ENV_IDS", "Action", "ContinualREEnv", "Course", "FlattenActions"]
