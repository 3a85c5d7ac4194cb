from types import SimpleNamespace

import numpy as np
import pytest

from continual_re.corpora import MAX_MENTIONS, DataError, Entity, as_entities, mention_pairs

TEXT = "Annabel Lee met Bo Kim in Ypres."
FOUND = [Entity(0, 11, "PER"), Entity(16, 22, "PER"), Entity(26, 31, "LOC")]
PIECES = [(0, 4), (4, 7), (8, 11), (12, 15), (16, 18), (19, 22), (26, 27), (27, 31)]


def tagged(key, items):
    return [
        {key: tag, "word": "##", "score": np.float32(1), "start": np.int64(a), "end": np.int64(b)}
        for tag, (a, b) in items
    ]


def pieces(tags):
    return tagged("entity", zip(tags.split(), PIECES, strict=True))


@pytest.mark.parametrize(
    "mentions",
    [
        FOUND,
        [[e.start, e.end, e.type] for e in FOUND],
        [{"start": e.start, "end": e.end, "label": e.type} for e in FOUND],
        [{"name": TEXT[e.start : e.end], "type": e.type} for e in FOUND],
        [SimpleNamespace(start_char=e.start, end_char=e.end, label_=e.type) for e in FOUND],
        tagged(
            "entity_group",
            [("PER", (0, 4)), ("PER", (4, 11)), ("PER", (15, 22)), ("LOC", (27, 29))],
        ),
        pieces("B-PER B-ORG I-PER O B-PER I-PER B-LOC B-LOC"),
        pieces("B-PER I-PER E-PER O B-PER E-PER S-LOC O"),
        pieces("PER PER PER O PER PER O LOC"),
    ],
    ids=["ours", "lists", "dicts", "names", "spacy", "grouped", "bio", "bioes", "io"],
)
def test_every_kind_of_mention_gives_whole_words_and_types(mentions):
    entities = as_entities(TEXT, mentions)
    assert entities == FOUND
    assert {type(entity.start) for entity in entities} == {int}


def test_a_begin_tag_parts_two_neighbours():
    tags = tagged("entity", [("B-PER", (16, 18)), ("B-PER", (19, 22))])
    assert [entity.span for entity in as_entities(TEXT, tags)] == [(16, 18), (19, 22)]


@pytest.mark.parametrize(
    ("mentions", "cause"),
    [
        ("Bo", "must be a list"),
        ([object()], "a name or have offsets"),
        ([[0, 10]], "cuts a word"),
        ([{"entity": "B-PER", "word": "Bo", "start": None, "end": None}], "whole number"),
    ],
)
def test_a_bad_mention_is_refused(mentions, cause):
    with pytest.raises(DataError, match=cause):
        as_entities(TEXT, mentions)


def test_each_listed_mention_has_one_span_outside_the_longer_ones():
    pairs = mention_pairs("Jo left York College for York.", ["Jo", "York", "York College"])
    assert {pair.head for pair in pairs} == {(0, 2), (8, 20), (25, 29)}


def test_a_repeated_name_is_taken_nearest_to_the_others():
    for text in ("Rome is old, but Ann saw Rome.", "Rome is old, but Ann saw Rome, says Ann."):
        assert as_entities(text, ["Ann", "Rome"]) == [Entity(17, 20), Entity(25, 29)]


def test_pairs_have_their_types():
    assert (mention_pairs(TEXT, FOUND)[1].head_type, mention_pairs(TEXT, FOUND)[1].tail_type) == (
        "PER",
        "LOC",
    )


def test_mention_pairs_gives_every_ordered_pair_once():
    pairs = mention_pairs("Ann met Bo in Rome.", ["Ann", [8, 10], "Rome", "Ann", "Bo"])
    assert [f"{pair.head_text}-{pair.tail_text}" for pair in pairs] == [
        "Ann-Bo",
        "Ann-Rome",
        "Bo-Ann",
        "Bo-Rome",
        "Rome-Ann",
        "Rome-Bo",
    ]


def test_mention_pairs_refuses_too_many_mentions():
    with pytest.raises(DataError, match=f"limit is {MAX_MENTIONS}"):
        mention_pairs("a" * 200, [[i, i + 1] for i in range(MAX_MENTIONS + 1)])
