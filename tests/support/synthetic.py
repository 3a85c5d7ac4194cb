"""A tiny random encoder, and sentences that even it can tell apart."""

import json
import random
import string

import torch

from continual_re.corpora import Example, Stream, Task
from continual_re.task_nets import get_recipe

VERBS = ["met", "hired", "sued", "taught", "paid", "called", "helped", "saw", "told", "led"]
NAMES = ["ada", "bo", "cy", "di", "ed", "flo", "gus", "hal", "ivy", "jo", "kit", "lu"]
PLACES = ["today", "again", "there", "here", "twice", "early", "late", "once"]
WORDS = [*VERBS, *NAMES, *PLACES, "york", "yorkshire"]

FAST = get_recipe("fast", subspace=24, directions=4, support=8)
TUNED = get_recipe(FAST, trainable_layers=2, tuning_rate=1e-3)
# Feature replay, whose funnel scores beside its teacher.
REPLAY = get_recipe(
    "fast", strategy="feature-replay", widths=(32, 24, 16), subspace=24, steps=15, directions=4
)
# The funnel alone predicts, and trains so little that what it inherits matters.
BRIEF = get_recipe(REPLAY, teacher_share=0, steps=6, replay_rows=400)
PAPER = get_recipe(
    "paper", widths=(32, 24, 16), epochs=1, replay_epochs=1, exemplars=3, learning_rate=1e-3
)
# The same, as the command line takes them.
FAST_OPTIONS = ["--recipe", "fast", "--set", "subspace=24", "directions=4", "support=8"]
REPLAY_OPTIONS = [*FAST_OPTIONS[:-1], "strategy=feature-replay", "widths=[32,24,16]", "steps=15"]
PAPER_OPTIONS = ["--recipe", "paper", "--set", "widths=[32,24,16]", "epochs=1", "replay_epochs=1"]


def save_encoder(folder, kind="bert", seed=0):
    import transformers as hf

    characters = string.ascii_lowercase + string.digits + string.punctuation
    if kind == "roberta":
        pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *characters, *"ABKMS"]
        tokenizer = hf.RobertaTokenizer(vocab={p: i for i, p in enumerate(pieces)}, merges=[])
    else:
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters]
        pieces += [f"##{each}" for each in characters]
        tokenizer = hf.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 64}
    config = hf.AutoConfig.for_model(kind, vocab_size=len(pieces), initializer_range=0.1, **sizes)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hf.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def rows(relations, count, seed=0):
    """`count` distinct rows of each relation, which its verb gives away."""
    examples = []
    for verb in relations:
        triples = [(h, t, p) for h in NAMES for t in NAMES for p in PLACES if h != t]
        for head, tail, place in random.Random(f"{verb}{seed}").sample(triples, count):
            start = len(f"{head} {verb} ")
            text = f"{head} {verb} {tail} {place}"
            examples.append(Example(text, (0, len(head)), (start, start + len(tail)), verb))
    return examples


def stream(tasks=3, train=20, held_out=6):
    def task(verbs):
        groups = [rows([verb], train + 2 * held_out) for verb in verbs]
        cuts = [slice(train), slice(train, train + held_out), slice(train + held_out, None)]
        return Task(*(tuple(row for group in groups for row in group[cut]) for cut in cuts))

    return Stream("verbs", tuple(task(VERBS[2 * t : 2 * t + 2]) for t in range(tasks)), False)


def write_rows(path, examples, **extra):
    fields = ("text", "head", "tail", "relation")
    lines = [json.dumps({name: getattr(e, name) for name in fields} | extra) for e in examples]
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def same_tensors(one, other):
    return one.keys() == other.keys() and all(one[name].equal(other[name]) for name in one)
