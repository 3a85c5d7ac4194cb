"""A featurizer that encodes each pair once, whatever labels the models that share it give it."""

from collections import Counter
from collections.abc import Hashable, Sequence

import torch

from ....task_nets.encoders.featurizer import Featurizer
from ....task_nets.encoders.inputs import Inputs, join
from ....task_nets.encoders.pairs import FirstStage
from ....task_nets.encoders.pooling import READOUT
from ....task_nets.encoders.tokenization import Sentence


class Memo(Featurizer):
    """A first stage runs on the stored features, and `verdicts` counts the pairs that it keeps."""

    def __init__(self, like: Featurizer) -> None:
        super().__init__(like.encoder, like.encoding, like.device, None)
        self.stored: dict[Hashable, Inputs] = {}
        self.verdicts: Counter[bool] = Counter()

    def _encode(self, sentences: Sequence[Sentence], first: FirstStage | None = None) -> Inputs:
        if not sentences:
            return super()._encode(sentences)
        keys = [(each.ids.numpy().tobytes(), each.landmarks) for each in sentences]
        if new := {
            k: each for k, each in zip(keys, sentences, strict=True) if k not in self.stored
        }:
            inputs = super()._encode(list(new.values()))
            self.stored |= {key: inputs[row : row + 1] for row, key in enumerate(new)}
        inputs = join([self.stored[key] for key in keys])
        if first and self.shares and isinstance(inputs, torch.Tensor):
            unprompted = inputs.float()
            unprompted.view(len(keys), -1, self.encoder.width)[:, READOUT] = 0
            kept = first(unprompted)
            self.verdicts.update(kept.tolist())
            return torch.where(kept[:, None], inputs, unprompted.half())
        return inputs
