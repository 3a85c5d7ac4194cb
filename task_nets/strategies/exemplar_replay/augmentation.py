"""The replay augmentation of DCREN's released code, which its paper does not mention."""

import random
from collections.abc import Sequence

from ....corpora import MAX_TEXT_CHARACTERS, Example, by_relation


def augmented(examples: Sequence[Example], chance: random.Random) -> list[Example]:
    """Three more rows for each example.

    One has the mentions of another row of its relation. The other two are that row and the
    original, each followed by a sentence of another relation.
    """
    groups = by_relation(examples)
    rows = []
    for relation, group in groups.items():
        others = [example for example in examples if example.relation != relation] or group
        for example in group:
            donors = [each for each in group if each != example] or group
            swapped = _with_mentions(example, chance.choice(donors))
            rows += [swapped, *(_followed(e, chance.choice(others)) for e in (example, swapped))]
    return rows


def _with_mentions(example: Example, donor: Example) -> Example:
    slots = sorted(
        [(example.head, "head", donor.head_text), (example.tail, "tail", donor.tail_text)]
    )
    too_long = len(example.text) + len(donor.head_text + donor.tail_text) > MAX_TEXT_CHARACTERS
    if too_long or slots[0][0][1] > slots[1][0][0]:  # overlapping mentions cannot be swapped
        return example
    text, done, spans = "", 0, {}
    for (start, end), role, name in slots:
        text += example.text[done:start]
        spans[role] = (len(text), len(text) + len(name))
        text, done = text + name, end
    return Example(text + example.text[done:], spans["head"], spans["tail"], example.relation)


def _followed(example: Example, other: Example) -> Example:
    text = f"{example.text} {other.text}"[:MAX_TEXT_CHARACTERS]
    return Example(text, example.head, example.tail, example.relation)
