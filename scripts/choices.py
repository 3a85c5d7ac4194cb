"""The values that several commands' options choose from. Nothing here imports torch."""

from typing import Literal

from ..corpora import CORPORA, DOCUMENT_FORMATS, FORMATS

Algorithm = Literal["a3c", "a2c", "ppo", "recurrent-ppo", "maskable-ppo", "trpo", "dqn"]
FixedPolicy = Literal["reload", "fuse", "reset", "random"]
RecipeName = Literal["fast", "search", "budget", "tuned", "paper"]
CorpusName = Literal[*CORPORA]
Format = Literal[*FORMATS]
DocumentFormat = Literal[*DOCUMENT_FORMATS]
