"""The closed-form scores, in the shape of a task network that has no blocks."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...encoders.inputs import Inputs
from ...encoders.pairs import FirstStage
from ...network.task_network import TaskNetwork, in_batches
from ..statistics.few_shot import MANY_RELATIONS
from .kernel import lead
from .memory import KernelMemory

# Logits per vote: among relations, beside their densities, and against the negative class.
VOTE_LOGITS, LEAD_LOGITS = 5.0, 5.0
# Among many large relations, a row that gives none of them this vote is likelier to be a small
# one's, by so many logits per vote.
EVEN_VOTE, DOUBT_LOGITS = 0.7, 3.0
# The first stage settles a pair where the negative class leads by this much, or one relation leads
# every other class by that much. Its logits then leave little doubt which relation it would be.
CLEARLY_NONE, CLEARLY_ONE, SETTLED_LOGITS = 0.15, 0.7, 20.0


@dataclass(frozen=True)
class ClosedFormNetwork(TaskNetwork):
    """Densities and kernel votes say which relation, and the votes alone whether there is one."""

    memory: KernelMemory

    @property
    def first_stage(self) -> FirstStage | None:
        return self._in_doubt if len(self.memory.first_weights) else None

    def judged(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        if self.memory.negative.any() or not len(inputs):
            return super().judged(inputs)
        scores, familiarity = in_batches(inputs, self._judged, self.device)
        return scores.cpu(), familiarity.cpu()

    def _judged(self, batch: Inputs) -> tuple[Tensor, Tensor]:
        memory, features = self.memory, self.backbone.features(batch)
        with torch.autocast(self.device.type, enabled=False):
            scores, votes = self._full_scores(features)
            rows = memory.statistics.rows.to(votes)
            return scores, memory.novelty.familiarity(features, votes, rows)

    def _scores(self, batch: Inputs) -> Tensor:
        memory, features = self.memory, self.backbone.features(batch)
        with torch.autocast(self.device.type, enabled=False):
            if memory.unprompted is None or not len(memory.first_weights):
                return self._full_scores(features)[0]
            prompted = (features * (1 - memory.unprompted)).any(dim=1)
            scores = features.new_empty(len(features), len(memory.negative))
            votes = self._first_votes(features[~prompted])
            scores[~prompted] = self._with_negative(SETTLED_LOGITS * votes, votes)
            scores[prompted] = self._full_scores(features[prompted])[0]
            return scores

    def _embed(self, batch: Inputs) -> Tensor:
        return self.backbone.features(batch)

    def _in_doubt(self, features: Tensor) -> Tensor:
        votes = self._first_votes(features)
        (best, second), ahead = votes.topk(2).values.T, lead(votes)
        return (ahead > -CLEARLY_NONE) & (ahead.minimum(best - second) < CLEARLY_ONE)

    def _first_votes(self, features: Tensor) -> Tensor:
        return self.memory.first_points.votes(features, self.memory.first_weights)

    def _full_scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the votes in them."""
        memory, few_shot = self.memory, self.memory.few_shot
        votes, negative = memory.points.votes(features, memory.weights), self._negative
        scores = few_shot.logits(features)
        if not (few_shot.small | negative).all():
            large = VOTE_LOGITS * votes + self.classifier.logit_adjustment
            densities = memory.densities.logits(memory.subspace.project(features))
            large[:, : densities.shape[1]] += densities
            if len(few_shot.weight):
                others = few_shot.small | negative
                share = (~others).sum().clamp(max=MANY_RELATIONS) / MANY_RELATIONS
                doubt = EVEN_VOTE - votes.masked_fill(others, 0).amax(dim=1, keepdim=True)
                scores += DOUBT_LOGITS * share * doubt * few_shot.small
            scores = few_shot.merged(scores, large, without=negative)
        elif not len(few_shot.weight):  # only the negative class is known
            scores = votes
        return self._with_negative(scores, votes) if memory.has_negatives else scores, votes

    @property
    def _negative(self) -> Tensor:
        return self.memory.negative.to(self.device)

    def _with_negative(self, scores: Tensor, votes: Tensor) -> Tensor:
        best = scores.masked_fill(self._negative, -math.inf).amax(dim=1)
        return torch.where(self._negative, (best - LEAD_LOGITS * lead(votes))[:, None], scores)
