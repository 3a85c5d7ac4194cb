"""A pretrained encoder, and what identifies it."""

from dataclasses import dataclass

from ...errors import SettingError
from ..bert.transformer import Embeddings, EncoderLayer
from ..bert.weights import Bert
from ..plain_pass import Plain
from ..tokenization import Tokenizer


@dataclass(frozen=True, eq=False)
class Encoder:
    """Pretrained weights, in fp32 on the CPU. They never change: what trains is a copy.

    `digest` is a SHA-256 of the weights and the tokenizer.
    """

    name: str
    revision: str | None
    digest: str
    tokenizer: Tokenizer
    model: Bert | Plain

    @property
    def width(self) -> int:
        return self.model.width

    @property
    def depth(self) -> int:
        return self.model.depth

    @property
    def embeddings(self) -> Embeddings:
        return self.bert().embeddings

    @property
    def layers(self) -> tuple[EncoderLayer, ...]:
        return self.bert().layers

    def bert(self) -> Bert:
        """The weights in our own layers, which alone can train."""
        if isinstance(self.model, Plain):
            raise SettingError(
                f"The layers of {self.name} (a {self.model.model.config.model_type} model) cannot "
                "train. Use the recipe fast or search with trainable_layers 0, or an encoder "
                "built like BERT, such as RoBERTa or DistilBERT."
            )
        return self.model

    def identity(self) -> dict[str, str | None]:
        """What a saved model records in place of the weights."""
        return {"name": self.name, "revision": self.revision, "hash": self.digest}
