"""IncreProtoNet's two phases of training (sections 3.3 to 3.5)."""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...corpora.streams.few_shot import QUERIES, WAYS
from ..encoders.inputs import TokenStates
from ..encoders.stack import longest_first
from ..hardware import send
from ..network.row_training import shuffled_batches
from ..network.training import descend
from ..settings import SWITCH, WEIGHT, Settings, setting, whole
from .networks import InstanceEncoder, MergedPrototypes, distances, triplet_loss
from .token_layers import BertTokens, TokenLayer, embedded, token_states

COSINE_SCALE = 16.0
LEAST_STEPS_PER_EPOCH = 50


@dataclass(frozen=True)
class ProtoSettings(Settings):
    """docs/few-shot.md explains each setting."""

    filters: int = setting("filters", 230, whole(1))
    position_size: int = setting("position_size", 32, whole(1))
    epochs: int = setting("epochs", 3, whole(1))
    batch_size: int = setting("batch_size", 64, whole(1))
    learning_rate: float = setting("learning_rate", 1e-3, WEIGHT)
    encoder_learning_rate: float = setting("encoder_learning_rate", 5e-5, WEIGHT)
    prototype_weight: float = setting("prototype_weight", 0.1, WEIGHT)
    episodes: int = setting("episodes", 200, whole(1))
    episode_learning_rate: float = setting("episode_learning_rate", 3e-5, WEIGHT)
    checkpoints: int = setting("checkpoints", 8, whole(1))
    shots: int = setting("shots", 5, whole(1))
    align: bool = setting("align", True, SWITCH)
    triplet_weight: float = setting("triplet_weight", 1.0, WEIGHT)
    margin: float = setting("margin", 5.0, WEIGHT)


def class_means(points: Tensor, labels: Tensor) -> Tensor:
    """(rows, size) and (rows,) -> (relations, size)."""
    members = functional.one_hot(labels).T.to(points)
    return members @ points / members.sum(dim=1, keepdim=True)


class PhaseOne(NamedTuple):
    """The base network and its prototypes, and each sentence's token vectors and embedding."""

    encoder: InstanceEncoder
    prototypes: Tensor
    sentences: list[TokenStates]
    points: Tensor


def phase_one(
    tokens: TokenLayer,
    sentences: Sequence[Any],
    training: list[int],
    labels: Tensor,
    settings: ProtoSettings,
    generator: torch.Generator,
    cosine: bool = False,
) -> PhaseOne:
    """Train on the sentences numbered in `training`, which have the `labels`; embed them all."""
    chosen = [sentences[row] for row in training]
    encoder, prototypes = _train_base(tokens, chosen, labels, settings, generator, cosine)
    vectors = embedded(tokens, sentences, generator.device)
    points = encoder.embed(vectors)
    if not cosine:
        encoder.fit_sphere(points[training])
        points, prototypes = encoder.on_sphere(points), encoder.on_sphere(prototypes)
    return PhaseOne(encoder, prototypes, vectors, points)


def _train_base(
    tokens: TokenLayer,
    sentences: Sequence[Any],
    labels: Tensor,
    settings: ProtoSettings,
    generator: torch.Generator,
    cosine: bool,
) -> tuple[InstanceEncoder, Tensor]:
    """Phase one: Eq. 4 with the prototype loss. It trains `tokens` too.

    Returns the encoder and the learned prototypes, (relations, filters). With `cosine`, they are
    a cosine classifier's weights, as the Imprint baseline needs.
    """
    device = generator.device
    encoder = InstanceEncoder(tokens.width, settings.filters, settings.position_size).to(device)
    encoder.reset(generator)
    shape = (int(labels.max()) + 1, settings.filters)
    prototypes = nn.Parameter(0.5 * torch.rand(shape, generator=generator, device=device))

    def loss_of(indices: list[int]) -> Tensor:
        indices = longest_first(sentences, indices)
        batch, targets = [sentences[i] for i in indices], send(labels[indices], device)
        points = encoder(token_states(tokens, batch, generator), generator)
        if cosine:
            return functional.cross_entropy(cosine_logits(points, prototypes), targets)
        spread = distances(points, prototypes)
        pull = spread.gather(1, targets[:, None]).mean()
        return functional.cross_entropy(-spread, targets) + settings.prototype_weight * pull

    rate = settings.learning_rate
    token_rate = settings.encoder_learning_rate if isinstance(tokens, BertTokens) else rate
    rates = [([prototypes, *encoder.parameters()], rate), (list(tokens.parameters()), token_rate)]
    # Few rows need as many steps as many rows do to move the network from its random start.
    per_epoch = math.ceil(len(labels) / settings.batch_size)
    epochs = max(settings.epochs, math.ceil(settings.epochs * LEAST_STEPS_PER_EPOCH / per_epoch))
    batches = shuffled_batches(len(labels), epochs, settings.batch_size, generator)
    descend(rates, batches, loss_of, lambda step: 1 - step / (epochs * per_epoch))
    return encoder.requires_grad_(False), prototypes.detach()


def cosine_logits(points: Tensor, weights: Tensor) -> Tensor:
    return COSINE_SCALE * (functional.normalize(points) @ functional.normalize(weights).T).float()


def train_meta(
    base: InstanceEncoder,
    sentences: Sequence[TokenStates],
    points: Tensor,
    labels: Tensor,
    settings: ProtoSettings,
    generator: torch.Generator,
    validate: Callable[[InstanceEncoder], float] | None = None,
) -> InstanceEncoder:
    """Phase two: Eq. 11, over episodes in which some base relations play the novel ones.

    `points` are the `base` encoder's embeddings of the `sentences`. With `validate`, the
    checkpoint that it scores highest is returned, and otherwise the last.
    """
    device, chance = generator.device, random.Random(generator.initial_seed())
    meta, prototypes = copy.deepcopy(base).requires_grad_(True), class_means(points, labels)
    groups = [(labels == label).nonzero()[:, 0].tolist() for label in range(len(prototypes))]
    interval = math.ceil(settings.episodes / settings.checkpoints)
    ways = min(WAYS, len(groups) // 2)
    best: tuple[float, InstanceEncoder] = (-math.inf, meta)

    def draw(label: int, count: int) -> list[int]:
        rows = groups[label]
        return chance.sample(rows, count) if len(rows) >= count else chance.choices(rows, k=count)

    def episodes() -> Iterator[list[int]]:
        nonlocal best
        for number in range(1, settings.episodes + 1):
            yield chance.sample(range(len(groups)), len(groups))
            if validate and (settings.episodes - number) % interval == 0:
                best = max(best, (validate(meta), copy.deepcopy(meta)), key=lambda pair: pair[0])

    def loss_of(order: list[int]) -> Tensor:
        kept, shots = order[ways:], settings.shots
        drawn = [draw(label, shots + QUERIES) for label in order[:ways]]
        support = [row for rows in drawn for row in rows[:shots]]
        queries = [row for rows in drawn for row in rows[shots:]]
        targets = [len(kept) + way for way in range(ways) for _ in range(QUERIES)]
        others = chance.choices(range(len(kept)), k=len(queries))
        queries, targets = queries + [draw(kept[i], 1)[0] for i in others], targets + others

        encoded = meta([sentences[row] for row in support + queries], generator)
        novel_prototypes = encoded[: len(support)].view(ways, shots, -1).mean(dim=1)
        novel, wanted = encoded[len(support) :], send(torch.tensor(targets), device)
        known = points[send(torch.tensor(queries), device)]
        base_prototypes = prototypes[send(torch.tensor(kept), device)]
        merged = MergedPrototypes(base_prototypes, novel_prototypes, shots, settings.align)
        logits = merged.logits(known, novel)
        triplets = triplet_loss(novel, wanted - len(kept), novel_prototypes, settings.margin)
        return functional.cross_entropy(logits, wanted) + settings.triplet_weight * triplets

    rates = [(list(meta.parameters()), settings.episode_learning_rate)]
    descend(rates, episodes(), loss_of, lambda step: 1 - step / settings.episodes)
    return best[1].requires_grad_(False)
