"""A randomly initialized BERT and generated sentences, so that nothing needs downloading."""

import random
import re
import string
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, permutations
from pathlib import Path

import torch

from ....corpora import Example, Stream, Task, load_demo
from ....task_nets import Encoder, load_encoder

BASE_VOCABULARY = 30_522
# Sentences have a median of so many words, each one token, and a long tail.
MEDIAN_WORDS, SPREAD, FEWEST_WORDS = 30, 0.35, 12
CUES = 2


@dataclass(frozen=True)
class Shape:
    """A stream's size: `rows` to train on for each relation, and a quarter as many to validate."""

    tasks: int
    relations: int
    rows: int


def demo_sentences() -> list[Example]:
    return [example for task in load_demo().tasks for example in task.train]


@cache
def _words() -> list[str]:
    return sorted(set(re.findall("[a-z]{2,}", " ".join(e.text for e in demo_sentences()).lower())))


def random_bert(folder: Path, base: bool) -> Encoder:
    """Of BERT-base's size, or else one so small that a CPU trains it in a moment."""
    from transformers import BertConfig, BertModel, BertTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    characters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_words(), *characters]
    pieces += [f"##{each}" for each in characters]
    if base:
        pieces += [f"[unused{number}]" for number in range(BASE_VOCABULARY - len(pieces))]
    small = {"hidden_size": 64, "intermediate_size": 128, "initializer_range": 0.08}
    small |= {"num_hidden_layers": 4, "num_attention_heads": 2}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        config = BertConfig.from_dict({"vocab_size": len(pieces)} | ({} if base else small))
        BertModel(config).save_pretrained(folder)
    BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}).save_pretrained(folder)
    return load_encoder(folder)


def sentences(count: int, relation: int = 0, mentions: int = 2) -> list[list[Example]]:
    """Every ordered pair of each sentence's mentions.

    Half of the words, and the mentions, are the relation's own, so even a random BERT learns it.
    """
    chance, found = random.Random(f"{relation}/{mentions}"), []
    cues = _words()[CUES * relation : CUES * (relation + 1)]
    for _ in range(count):
        length = max(FEWEST_WORDS, round(MEDIAN_WORDS * chance.lognormvariate(0, SPREAD)))
        words = [chance.choice(chance.choice([cues, _words()])) for _ in range(length)]
        firsts = chance.sample(range(0, length - 1, 2), mentions)
        for first in firsts:
            words[first : first + 2] = cues
        starts, text = [0, *accumulate(len(word) + 1 for word in words)], " ".join(words)
        pairs = permutations([(starts[first], starts[first + 2] - 1) for first in firsts], 2)
        found.append([Example(text, *pair, f"relation {relation}") for pair in pairs])
    return found


def single_pairs(count: int, relation: int = 0) -> list[Example]:
    return [pairs[0] for pairs in sentences(count, relation)]


def stream(shape: Shape) -> Stream:
    def task(first: int) -> Task:
        relations = range(first, first + shape.relations)
        groups = [single_pairs(shape.rows + shape.rows // 4, each) for each in relations]
        cuts = slice(shape.rows), slice(shape.rows, None), slice(0)
        return Task(*(tuple(row for group in groups for row in group[cut]) for cut in cuts))

    tasks = tuple(task(number * shape.relations) for number in range(shape.tasks))
    return Stream("generated", tasks, validation_from_train=False)
