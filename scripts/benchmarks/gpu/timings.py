"""Our seconds beside transformers', for the same work on the same token ids."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from ....corpora import Example, Stream
from ....envs import ContinualREEnv
from ....task_nets import BLOCKS, RECIPES, Action, Encoder, FeatureCache, Learner, get_recipe
from ....task_nets.encoders.featurizer import Encoding, Featurizer
from ....task_nets.encoders.rows import label_numbers
from ....task_nets.network.row_training import cross_entropy, train_on_rows
from ...train.estimate import seconds_of
from ..speed.peers import transformers_peer
from . import workload
from .paper_peer import PAPER, PaperPeer

ENCODING_TARGET, TRAINING_TARGET = 2.0, 3.0
MENTIONS, RELATIONS = 5, 8


@dataclass(frozen=True)
class Timing:
    """Seconds for so many `units`, such as pairs."""

    name: str
    units: int
    ours: float
    transformers: float | None = None
    target: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.transformers and self.transformers / self.ours


@dataclass(frozen=True)
class Bench:
    """Each figure is the best of so many `rounds`, after one that warms up."""

    encoder: Encoder
    device: torch.device
    rounds: int

    def encoding(self, count: int) -> Iterator[Timing]:
        """We also pool the states and bring the features to the host, which the peer is spared."""
        featurizer = Featurizer(self.encoder, Encoding("shared"), self.device, None)
        peer = transformers_peer(self.encoder, self.device, featurizer.precision)

        def timed(name: str, examples: Sequence[Example]) -> Iterator[Timing]:
            tokenize = partial(featurizer.tokenize, examples)
            sentences, units = tokenize(), len(examples)
            from_text = (lambda: featurizer.encode(tokenize()), lambda: peer(tokenize()))
            from_ids = (partial(featurizer.encode, sentences), partial(peer, sentences))
            yield Timing(f"encoding {name}", units, *self._best(*from_ids), target=ENCODING_TARGET)
            yield Timing(f"tokenizing and encoding {name}", units, *self._best(*from_text))

        yield from timed("one pair a sentence", workload.single_pairs(count))
        texts = workload.sentences(-(-count // (MENTIONS * (MENTIONS - 1))), mentions=MENTIONS)
        yield from timed(f"all pairs of {MENTIONS} mentions", [e for text in texts for e in text])

    def training(self, steps: int) -> Iterator[Timing]:
        learner = Learner.of(self.encoder, RECIPES["paper"], self.device)
        rows = learner.featurizer.tokenize(workload.single_pairs(steps * PAPER.batch_size))
        labels = torch.arange(len(rows)) % RELATIONS
        generator = torch.Generator(self.device).manual_seed(0)
        network = learner.start().network.built((Action.RESET,) * len(BLOCKS), RELATIONS, generator)
        rates = network.rates(PAPER.classifier_learning_rate, *[PAPER.learning_rate] * 2)
        arguments = (network, rows, cross_entropy(labels), rates, 1, PAPER.batch_size, generator)
        peer = partial(PaperPeer(self.encoder, self.device, RELATIONS).fit, rows, labels, 1)
        seconds = self._best(partial(train_on_rows, *arguments), peer)
        yield Timing("paper steps", steps, *seconds, target=TRAINING_TARGET)

    def episodes(self, paper: workload.Shape, search: workload.Shape, epochs: int) -> list[Timing]:
        """Under `search`, no episode runs the encoder, so transformers has nothing to do."""
        recipe = get_recipe("paper", epochs=epochs, replay_epochs=epochs)
        short, long, once = workload.stream(paper), workload.stream(search), replace(self, rounds=1)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            make = partial(ContinualREEnv, encoder=self.encoder, device=str(self.device))
            make = partial(make, cache=FeatureCache(Path(folder)), seed_pool=1)
            env = make(data=short, recipe=recipe)
            peer = self._peer_episode(short, env.scenario.learner.featurizer, epochs)
            trained = once._best(partial(_episode, env), peer)
            frozen = self._best(partial(_episode, make(data=long, recipe="search")))
        return [
            Timing(f"a paper episode of {paper.tasks} tasks", 1, *trained),
            Timing(f"a search episode of {search.tasks} tasks", 1, *frozen),
        ]

    def _peer_episode(
        self, stream: Stream, featurizer: Featurizer, epochs: int
    ) -> Callable[[], None]:
        """The same passes over as many rows. It builds no network, and clusters nothing."""
        relations = [name for task in stream.tasks for name in task.relations]
        peer = PaperPeer(self.encoder, self.device, len(relations))
        tasks = [
            (*map(featurizer.tokenize, (t.train, t.validation)), label_numbers(t.train, relations))
            for t in stream.tasks
        ]

        def episode() -> None:
            kept, kept_labels, held_out = [], [], []
            for rows, validation, labels in tasks:
                if kept:  # Eq. 1 to 3
                    peer.score(rows + kept)
                peer.fit(rows, labels, epochs)
                peer.score(rows)
                for label in labels.unique():
                    chosen = (labels == label).nonzero()[: PAPER.exemplars, 0].tolist()
                    kept += [rows[index] for index in chosen]
                    kept_labels += labels[chosen].tolist()
                peer.fit(kept, torch.tensor(kept_labels), epochs)
                held_out += validation
                peer.score(held_out)

        return episode

    def _best(self, *contenders: Callable[[], object]) -> list[float]:
        """They take turns, so that a slow spell of the machine's falls on no one alone."""
        turns = range(1 + self.rounds)
        _, *rounds = ([seconds_of(work, self.device) for work in contenders] for _ in turns)
        return [min(seconds) for seconds in zip(*rounds, strict=True)]


def _episode(env: ContinualREEnv) -> None:
    env.reset(seed=0)
    for _ in range(env.episode_length):
        env.step([Action.RELOAD] * len(BLOCKS))
