"""Annotated documents of the synthetic sentences, and a tiny tagger of their names."""

import torch
from synthetic import NAMES, VERBS, rows

TAGS = ["O", "B-PER", "I-PER"]


def documents(count, verbs=VERBS[:2], seed=0, kind="person"):
    return [
        {
            "text": row.text,
            "entities": [{"start": a, "end": b, "type": kind} for a, b in (row.head, row.tail)],
            "relations": [{"head": 0, "tail": 1, "relation": row.relation}],
        }
        for row in rows(verbs, count, seed)
    ]


def save_tagger(encoder, folder, tags=TAGS, random=False, **config):
    """Unless it is `random`, a name begins a person and "york" goes on with one."""
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(encoder)
    config = hf.AutoConfig.from_pretrained(encoder, id2label=dict(enumerate(tags)), **config)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = hf.AutoModelForTokenClassification.from_config(config).requires_grad_(False)
    if not random:
        for name, weights in model.named_parameters():
            weights.fill_(name.endswith("LayerNorm.weight"))
        for word, number in tokenizer.get_vocab().items():
            model.get_input_embeddings().weight[number, (word in NAMES) + 2 * (word == "york")] = 1
        model.classifier.weight.fill_diagonal_(1)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
