"""Timing the paper recipe's training steps, and warm episodes."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from ....agents import make_envs
from ....corpora import Example
from ....task_nets import BLOCKS, RECIPES, Action, Learner
from ....task_nets.encoders.backbones import TrainedBackbone
from ....task_nets.network.row_training import cross_entropy, shuffled_batches, train_on_rows
from ....task_nets.strategies.exemplar_replay.strategy import ExemplarReplay
from .peers import padded, pretrained

RELATIONS = 8
# The first steps also set up kernels and the optimizer's state.
UNTIMED_STEPS = 2


def training(learner: Learner, examples: Sequence[Example], steps: int) -> dict[str, float]:
    """Sentences per second. The peer takes the same batches in fp32, padded, with AdamW."""
    recipe, device, paper = RECIPES["paper"], learner.device, ExemplarReplay()
    learner = Learner.of(learner.encoder, recipe, device, cache=None)
    rows = learner.featurizer.tokenize(examples[: (steps + UNTIMED_STEPS + 1) * paper.batch_size])
    labels = torch.arange(len(rows)) % RELATIONS
    generator = torch.Generator(device).manual_seed(0)
    network = learner.start().network.built((Action.RESET,) * len(BLOCKS), RELATIONS, generator)
    rates = network.rates(paper.classifier_learning_rate, paper.learning_rate, paper.learning_rate)

    model = pretrained(learner.encoder, device).train()
    model.resize_token_embeddings(len(learner.encoder.embeddings.words) + 4, mean_resizing=False)
    widths = pairwise([learner.featurizer.width, *recipe.widths])
    layers = [nn.Sequential(nn.Linear(*pair), nn.GELU()) for pair in widths]
    head = nn.Sequential(*layers, nn.Linear(recipe.widths[-1], RELATIONS)).to(device)
    optimizer = torch.optim.AdamW([*model.parameters(), *head.parameters()], paper.learning_rate)

    def peer() -> None:
        for indices in shuffled_batches(len(rows), 1, paper.batch_size, generator):
            batch = [rows[index] for index in indices]
            places = torch.tensor(
                [(0, s.landmarks.head_start, s.landmarks.tail_start) for s in batch]
            )
            states = model(**padded(model, batch)).last_hidden_state
            logits = head(states[torch.arange(len(batch))[:, None], places].flatten(1))
            nn.functional.cross_entropy(logits, labels[indices].to(device)).backward()
            optimizer.step()
            optimizer.zero_grad()

    def rate(first: Any, train: Callable[[], object]) -> float:
        starts = []

        def note_start(*_: object) -> None:
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            starts.append(time.perf_counter())

        with first.register_forward_pre_hook(note_start):
            train()
        timed = starts[UNTIMED_STEPS:]
        return paper.batch_size * (len(timed) - 1) / (timed[-1] - timed[0])

    def ours() -> None:
        train_on_rows(network, rows, cross_entropy(labels), rates, 1, paper.batch_size, generator)

    stack = cast(TrainedBackbone, network.backbone).stack
    return {"ours": rate(stack, ours), "transformers": rate(model, peer)}


def episodes(env_id: str, rounds: int, **options: Any) -> dict[str, float]:
    """Seconds per warm episode of random actions, when so many workers share the threads."""
    seconds = {}
    for name, workers in (("one worker", 1), ("two workers", 2)):
        with closing(make_envs("a3c", env_id, workers, seed_pool=1, **options)) as envs:
            envs.reset()
            _episode_seconds(envs, 0)  # prepares the tasks, and plays the reference pass
            seconds[name] = min(_episode_seconds(envs, seed) for seed in range(rounds)) / workers
            if workers == 1:
                seconds["preparation"] = envs.get_attr("scenario")[0].preparation_seconds
    return seconds


def _episode_seconds(envs: VecEnv, seed: int) -> float:
    shape = (envs.get_attr("episode_length")[0], 1, len(BLOCKS))
    schedule = np.random.default_rng(seed).integers(len(Action), size=shape)
    start = time.perf_counter()
    for actions in schedule.repeat(envs.num_envs, axis=1):
        envs.step(actions)
    return time.perf_counter() - start
