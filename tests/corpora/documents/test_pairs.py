from collections import Counter

from continual_re.corpora import (
    MAX_SENTENCE_ENTITIES,
    MAX_TEXT_CHARACTERS,
    Document,
    Entity,
    as_entities,
    document_pairs,
)

TEXT = "Ann met Bo. It rained. Cy saw Rome."
ENTITIES = as_entities(TEXT, ["Rome", "Ann", "Bo", "Cy"])


def rows(document, skipped=None):
    examples = [pair.example for pair in document_pairs(document, skipped)]
    return [(e.text, e.head_text, e.tail_text, e.relation, e.implied) for e in examples]


def test_pairs_in_a_sentence_are_negative_unless_annotated_and_others_span_their_sentences():
    assert rows(Document(TEXT, ENTITIES, [(1, 2, "met"), (0, 1, "bore"), (1, 2, "met")])) == [
        ("Ann met Bo.", "Ann", "Bo", "met", False),
        ("Ann met Bo.", "Bo", "Ann", "no_relation", True),
        (TEXT, "Rome", "Ann", "bore", False),
        ("Cy saw Rome.", "Cy", "Rome", "no_relation", True),
        ("Cy saw Rome.", "Rome", "Cy", "no_relation", True),
    ]


def test_an_unlabelled_document_gives_unlabelled_pairs_in_its_own_offsets():
    *_, pair = document_pairs(Document(TEXT, ENTITIES))
    assert (pair.head, pair.tail, pair.sentence) == (Entity(30, 34), Entity(23, 25), (23, 35))
    assert (pair.example.head, pair.example.relation, pair.example.implied) == (
        (7, 11),
        None,
        False,
    )


def test_entities_with_one_span_are_one_and_its_label_is_not_contradicted():
    entities, skipped = [Entity(0, 3, "a"), Entity(0, 4, "b"), Entity(8, 10)], Counter()
    found = rows(Document(TEXT, entities, [(1, 2, "met"), (0, 1, "is")]), skipped)
    assert [row[3] for row in found] == ["met", "no_relation"]
    assert list(skipped.values()) == [1, 1]


def test_a_crowded_sentence_pairs_neighbours_and_annotated_pairs_and_counts_the_rest():
    count, skipped = MAX_SENTENCE_ENTITIES + 2, Counter()
    entities = [Entity(2 * at, 2 * at + 1) for at in range(count)]
    found = rows(Document("a " * count, entities, [(0, count - 1, "far")]), skipped)
    assert (len(found), skipped.total()) == (count * (count - 1) - 5, 5)
    assert sum(row[3] == "far" for row in found) == 1


def test_a_document_may_be_longer_than_a_text_but_a_pair_may_not():
    text = "Ann met Bo. " + "It rained. " * (MAX_TEXT_CHARACTERS // 10) + "Cy left."
    skipped = Counter()
    document = Document(text, as_entities(text, ["Ann", "Bo", "Cy"]), [(0, 2, "far")])
    assert [row[0] for row in rows(document, skipped)] == ["Ann met Bo."] * 2
    assert skipped == {"pairs in a text of over 100,000 characters": 1}
