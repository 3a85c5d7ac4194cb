"""The methods that the few-shot benchmark compares, each trained on the base relations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ....task_nets import Learner, ProtoSettings
from ....task_nets.encoders.rows import Rows
from ....task_nets.increprotonet.networks import InstanceEncoder, MergedPrototypes, distances
from ....task_nets.increprotonet.token_layers import BertTokens
from ....task_nets.increprotonet.training import class_means, cosine_logits, phase_one, train_meta
from .protocol import Layout, Method, Stage, score

VALIDATION_EPISODES = 200
# "Both" is nine parts base, so a checkpoint chosen on it alone would neglect the novel relations.
NOVEL_WEIGHT = 0.25
VARIANTS = {
    "IncreProtoNet": {},
    "IncreProtoNet without alignment": {"align": False},
    "IncreProtoNet without triplet loss": {"triplet_weight": 0.0},
}


def default_method(learner: Learner, rows: Rows, layout: Layout, seed: int) -> Method:
    """The learner's `prepare` and `learn`, as `RelationExtractor.learn` calls them."""
    start = learner.start()
    prepared = learner.prepare(start, rows.take(layout.train.flatten().tolist()))
    base = learner.learn(start, prepared, None, seed)

    def classify(support: Tensor, queries: Tensor) -> Tensor:
        prepared = learner.prepare(base, rows.take(support.flatten().tolist()))
        network = learner.learn(base, prepared, None, seed).network
        return network.scores(rows.take(queries.tolist()).inputs).argmax(dim=1)

    return classify


class BaseModel:
    """Phase one's network, frozen, and its embedding of every sentence."""

    def __init__(
        self,
        tokens: BertTokens,
        sentences: Sequence[Any],
        layout: Layout,
        settings: ProtoSettings,
        seed: int,
        cosine: bool = False,
    ) -> None:
        self.layout, self.settings, self.seed = layout, settings, seed
        self.device, self.train = tokens.featurizer.device, layout.train.flatten().tolist()
        self.labels = torch.arange(len(layout.train)).repeat_interleave(layout.train.shape[1])
        tokens.reset()
        self.encoder, self.learned, self.sentences, self.points = phase_one(
            tokens, sentences, self.train, self.labels, settings, self._generator(), cosine
        )
        self.means = class_means(self.points[self.train], self.labels)

    def nearest(self, prototypes: Tensor) -> Method:
        """The novel relations' means beside the base `prototypes`, in the base network's space."""

        def classify(support: Tensor, queries: Tensor) -> Tensor:
            both = torch.cat([prototypes, self.points[support].mean(dim=1)])
            return distances(self.points[queries], both).argmin(dim=1)

        return classify

    def imprint(self, support: Tensor, queries: Tensor) -> Tensor:
        """Qi et al. (2018): the novel means become new rows of the cosine classifier."""
        novel = functional.normalize(self.points[support], dim=2).mean(dim=1)
        return cosine_logits(self.points[queries], torch.cat([self.learned, novel])).argmax(dim=1)

    def phase_two(self, **changes: Any) -> InstanceEncoder:
        """The MetaCNN, at the checkpoint that does best on the validation relations."""
        settings, stage = replace(self.settings, **changes), self.layout.validation

        def validate(meta: InstanceEncoder) -> float:
            method = self.merged(self.embed(meta, stage), settings.align)
            scores = score(method, stage, settings.shots, VALIDATION_EPISODES, self.seed)
            return scores["both"][0] + NOVEL_WEIGHT * scores["novel"][0]

        sentences, points = [self.sentences[row] for row in self.train], self.points[self.train]
        generator = self._generator()
        return train_meta(
            self.encoder, sentences, points, self.labels, settings, generator, validate
        )

    def embed(self, meta: InstanceEncoder, stage: Stage) -> Tensor:
        """The MetaCNN's embeddings of the stage's rows, and zeros for the others."""
        novel, rows = torch.zeros_like(self.points), stage.rows.tolist()
        novel[rows] = meta.embed([self.sentences[row] for row in rows])
        return novel

    def merged(self, novel: Tensor, align: bool) -> Method:
        def classify(support: Tensor, queries: Tensor) -> Tensor:
            prototypes = self._prototypes(novel[support], align)
            return prototypes.logits(self.points[queries], novel[queries]).argmax(dim=1)

        return classify

    def pictured(self, stage: Stage) -> Tensor:
        """The paper's figures show 30 rows each of 3 base and 2 novel relations, (5, 30)."""
        return torch.cat([stage.base[:3, :30], stage.novel[:2, :30]])

    def picture(self, stage: Stage, novel: Tensor, align: bool) -> Tensor:
        """Those rows' merged embeddings, (5, 30, size), given five other rows as support."""
        rows, prototypes = (
            self.pictured(stage),
            self._prototypes(novel[stage.novel[:2, -5:]], align),
        )
        flat = rows.flatten()
        points = prototypes.merge(self.points[flat], novel[flat])
        return points.view(*rows.shape, -1).cpu()

    def _prototypes(self, support: Tensor, align: bool) -> MergedPrototypes:
        return MergedPrototypes(self.means, support.mean(dim=1), support.shape[1], align)

    def _generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(self.seed)
