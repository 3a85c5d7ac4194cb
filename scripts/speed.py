"""`continual-re benchmark speed`: our encoding and training beside plain transformers."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..corpora import Example
from ..envs import Course
from ..task_nets import RECIPES, Learner, SettingError
from ..task_nets.hardware import compute_dtype
from ..task_nets.sentence_training import shuffled_batches, train_on_rows
from ..task_nets.tokenization import Sentence
from .commands import Speed
from .environments import make_env
from .estimate import seconds_of
from .run_folder import write_json
from .terminal import say, show_table

PEER_BATCH = 32
RELATIONS = 8


def speed(settings: Speed) -> None:
    if min(settings.sentences, settings.batches) < 1:
        raise SettingError("--sentences and --batches must be at least 1.")
    course = make_env(settings.env, encoder=settings.encoder, device=settings.device).course
    learner = course.learner
    examples = [example for task in course.stream.tasks for example in task.train]
    random.Random(0).shuffle(examples)
    timings = _encoding(learner, examples[: settings.sentences])
    timings |= _training(course, examples, settings.batches)

    precision = str(compute_dtype(learner.device)).removeprefix("torch.")
    machine = f"{learner.device}, {torch.get_num_threads()} threads, {precision}"
    show_table(
        f"Sentences per second: {learner.encoder.name} on {machine}",
        ("work", "ours", "plain transformers", "ratio"),
        [(name, t["ours"], t["peer"], t["ours"] / t["peer"]) for name, t in timings.items()],
    )
    sentences = sum(len(t.train) + len(t.validation) + len(t.test) for t in course.stream.tasks)
    reference = sentences / max(t["peer"] for name, t in timings.items() if "encoding" in name)
    say(f"At the faster peer's rate, encoding all {sentences} sentences takes {reference:.0f} s.")
    if settings.out:
        settings.out.mkdir(parents=True, exist_ok=True)
        report = {"machine": machine, "reference_encoding_seconds": reference}
        write_json(settings.out / "speed.json", report | {"sentences_per_second": timings})


def _rate(work: Callable[[Sequence[Any]], object], rows: Sequence[Any], learner: Learner) -> float:
    work(rows[:PEER_BATCH])  # kernels and optimizer state are set up on first use
    return len(rows) / seconds_of(partial(work, rows), learner.device)


def _peer(learner: Learner) -> Any:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    encoder = learner.encoder
    return AutoModel.from_pretrained(encoder.name, revision=encoder.revision).to(learner.device)


def _peer_states(model: Any, batch: Sequence[Sentence]) -> Tensor:
    ids = pad_sequence([sentence.tokens for sentence in batch], batch_first=True, padding_value=-1)
    ids = ids.to(model.device)
    padded = ids.masked_fill(ids < 0, model.config.pad_token_id)
    return model(input_ids=padded, attention_mask=ids >= 0).last_hidden_state


def _encoding(learner: Learner, examples: Sequence[Example]) -> dict[str, dict[str, float]]:
    """From text to states. The peer gets the same prompted input, in length-sorted batches."""
    featurizer, model = learner.featurizer, _peer(learner)

    @torch.inference_mode()
    def peer(rows: Sequence[Example]) -> None:
        sentences = sorted(featurizer.tokenize(rows), key=lambda sentence: len(sentence.tokens))
        for start in range(0, len(sentences), PEER_BATCH):
            _peer_states(model, sentences[start : start + PEER_BATCH])

    ours = _rate(lambda rows: featurizer.encode(featurizer.tokenize(rows)), examples, learner)
    timings = {}
    for dtype in dict.fromkeys([torch.float32, compute_dtype(learner.device)]):
        model.to(dtype)
        name = f"encoding, peer in {str(dtype).removeprefix('torch.')}"
        timings[name] = {"ours": ours, "peer": _rate(peer, examples, learner)}
    return timings


def _training(course: Course, examples: Sequence[Example], batches: int) -> dict[str, Any]:
    """Steps of the paper recipe. The peer takes the same batches in fp32, padded, with AdamW."""
    recipe, device = RECIPES["paper"], course.learner.device
    learner = Learner(course.learner.encoder, recipe, device, cache=None)
    sentences = learner.featurizer.tokenize(examples[: batches * recipe.batch_size])
    generator = torch.Generator(device).manual_seed(0)
    network = learner.start().network.built(None, RELATIONS, generator)

    def ours(rows: Sequence[Sentence]) -> None:
        train_on_rows(
            network, list(rows), torch.arange(len(rows)) % RELATIONS, 1, recipe, generator
        )

    model = _peer(learner).train()
    model.resize_token_embeddings(len(learner.encoder.embeddings.words) + 4, mean_resizing=False)
    widths = pairwise([learner.featurizer.width, *recipe.widths])
    layers = [nn.Sequential(nn.Linear(*pair), nn.GELU()) for pair in widths]
    head = nn.Sequential(*layers, nn.Linear(recipe.widths[-1], RELATIONS)).to(device)
    optimizer = torch.optim.AdamW([*model.parameters(), *head.parameters()], recipe.learning_rate)

    def peer(rows: Sequence[Sentence]) -> None:
        for indices in shuffled_batches(len(rows), 1, recipe.batch_size, generator):
            batch = [rows[index] for index in indices]
            places = [(0, s.landmarks.head_start, s.landmarks.tail_start) for s in batch]
            states = _peer_states(model, batch)[
                torch.arange(len(batch))[:, None], torch.tensor(places)
            ]
            labels = torch.tensor(indices, device=device) % RELATIONS
            nn.functional.cross_entropy(head(states.flatten(1)), labels).backward()
            optimizer.step()
            optimizer.zero_grad()

    rates = {"ours": _rate(ours, sentences, learner), "peer": _rate(peer, sentences, learner)}
    return {"training under paper": rates}
