from collections import Counter

import pytest

from continual_re.corpora import Entity, sentence_spans
from continual_re.corpora.documents.sentences import MAX_SENTENCE_CHARACTERS


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_sentences_have_exact_offsets_whatever_the_line_ends(end):
    text = " A 😀 title\n \nDr. Lee met\nBo. He left.\n小明来了。他很好。\n\n".replace("\n", end)
    assert [text[start:stop] for start, stop in sentence_spans(text)] == [
        "A 😀 title",
        f"Dr. Lee met{end}Bo.",
        "He left.",
        "小明来了。",
        "他很好。",
    ]


def test_no_entity_is_cut():
    text = "She saw Help! The Movie. It ran."
    assert sentence_spans(text) == [(0, 13), (14, 24), (25, 32)]
    assert sentence_spans(text, [Entity(8, 23)]) == [(0, 24), (25, 32)]


def test_an_endless_sentence_is_cut_between_words_and_counted():
    text, skipped = "words " * 1000, Counter()
    spans = sentence_spans(text, skipped=skipped)
    assert [word for start, end in spans for word in text[start:end].split()] == text.split()
    assert max(end - start for start, end in spans) <= MAX_SENTENCE_CHARACTERS
    assert skipped.total() == len(spans) - 1


def test_a_blank_text_has_no_sentence():
    assert sentence_spans("") == sentence_spans(" \n\n") == []


def test_one_long_paragraph_is_split_like_its_parts():
    part = 'Dr. Lee said "Go. Now" to Bo. '
    expected = [(at * len(part), (at + 1) * len(part) - 1) for at in range(2000)]
    assert sentence_spans(part * 2000) == expected
