from typing import get_args

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from continual_re.corpora import Example
from continual_re.task_nets.encoders.batching import landmarks_of
from continual_re.task_nets.encoders.pooling import pooling_weights
from continual_re.task_nets.encoders.tokenization import Input


def pieces(encoder, tokens):
    return [encoder.tokenizer.backend.id_to_token(token) or "|" for token in tokens.tolist()]


def mentions(encoder, example):
    [sentence] = encoder.tokenizer.encode([example], form="prompt", max_tokens=64)
    marks, words = sentence.landmarks, pieces(encoder, sentence.ids)
    assert len(words) <= 64
    return words[marks.head_start : marks.head_end], words[marks.tail_start : marks.tail_end]


def test_the_prompt_follows_the_sentence(encoder):
    [sentence] = encoder.tokenizer.encode([Example("Bo met Ada", (7, 10), (0, 2))], "prompt", 64)
    assert " ".join(pieces(encoder, sentence.ids)) == "[CLS] bo met ada ada [MASK] bo . [SEP]"
    assert sentence.landmarks.readout == 5


def test_markers_surround_neighbouring_mentions(encoder):
    [sentence] = encoder.tokenizer.encode([Example("bo ada met", (3, 6), (0, 2))], "markers", 64)
    assert " ".join(pieces(encoder, sentence.ids)) == "[CLS] | bo | | ada | met [SEP]"
    assert (sentence.ids[[1, 3, 4, 6]] - encoder.tokenizer.first_marker).tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize("before, between", [(2000, 1), (0, 2000), (1000, 1000)])
def test_a_long_text_keeps_both_mentions(encoder, before, between):
    text = "late " * before + "ada " + "again " * between + "bo here"
    head, tail = text.index("ada"), text.index("bo")
    assert mentions(encoder, Example(text, (head, head + 3), (tail, tail + 2))) == (["ada"], ["bo"])


def test_nested_and_overlapping_mentions_keep_their_own_tokens(encoder):
    assert mentions(encoder, Example("ada bo cy", (0, 9), (4, 6))) == (["ada", "bo", "cy"], ["bo"])
    assert mentions(encoder, Example("ada bo cy", (0, 6), (4, 9))) == (["ada", "bo"], ["bo", "cy"])


def test_special_tokens_in_a_text_are_only_text(encoder):
    example = Example("[MASK] met bo [SEP] [CLS] [UNK]", (0, 6), (11, 13))
    [sentence] = encoder.tokenizer.encode([example], "prompt", 256)
    special = [piece for piece in pieces(encoder, sentence.ids) if piece.isupper()]
    assert special == ["[CLS]", "[MASK]", "[SEP]"]


@given(st.text(min_size=1, max_size=300), st.data(), st.sampled_from(get_args(Input)))
def test_any_text_with_valid_spans_keeps_both_mentions(encoder, text, data, form):
    ends = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    head, tail = data.draw(ends), data.draw(ends)
    assume(text[slice(*head)].strip() and text[slice(*tail)].strip())
    [sentence] = encoder.tokenizer.encode([Example(text, head, tail)], form, 32)
    marks = sentence.landmarks
    assert len(sentence.ids) <= 32
    assert 0 < marks.head_start < marks.head_end <= marks.text_end
    assert 0 < marks.tail_start < marks.tail_end <= marks.text_end
    assert (
        pooling_weights(landmarks_of([sentence]), len(sentence.ids), form == "markers")
        .isfinite()
        .all()
    )
