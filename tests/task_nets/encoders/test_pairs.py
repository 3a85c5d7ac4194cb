from itertools import permutations

import pytest
import torch
from synthetic import save_encoder

from continual_re.corpora import Example
from continual_re.task_nets import FeatureCache, load_encoder
from continual_re.task_nets.encoders import batching
from continual_re.task_nets.encoders.batching import landmarks_of
from continual_re.task_nets.encoders.bert.shared_pass import SharedPass
from continual_re.task_nets.encoders.featurizer import Encoding, Featurizer
from continual_re.task_nets.encoders.pooling import READOUT, pooling_weights

pytestmark = pytest.mark.usefixtures("fp32")
TEXTS = ["ada met bo", "cy saw di and ed in yorkshire today", "flo " + "again " * 40 + "led gus"]


def pairs_of(text):
    words = text.split()
    spans = [(text.index(w), text.index(w) + len(w)) for w in (words[0], words[2], words[-1])]
    spans = dict.fromkeys([*spans, (0, spans[1][1])])
    return [Example(text, *pair, f"r{i % 3}") for i, pair in enumerate(permutations(spans, 2))]


PAIRS = [pair for text in TEXTS for pair in pairs_of(text)]


def shared(encoder, cache=None):
    return Featurizer(encoder, Encoding("shared"), torch.device("cpu"), cache)


def calls_of(monkeypatch, method):
    """Lists how many texts or pairs each call of a `SharedPass`'s method is given."""
    counts, original = [], getattr(SharedPass, method)

    def counted(*arguments):
        counts.append(len(arguments[-1]))
        return original(*arguments)

    monkeypatch.setattr(SharedPass, method, counted)
    return counts


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_the_shared_pass_is_the_model_under_a_mask_that_hides_the_prompt(tmp_path, kind):
    from transformers import AutoModel

    reader = shared(load_encoder(save_encoder(tmp_path, kind)))
    model, sentences = AutoModel.from_pretrained(tmp_path), reader.tokenize(PAIRS[::2])
    with torch.no_grad():
        for sentence, parts in zip(sentences, reader._pairs.parts(sentences), strict=True):
            in_text = torch.arange(len(sentence)) <= sentence.landmarks.text_end
            mask = (in_text | ~in_text[:, None])[None, None]
            hidden = model(sentence.ids[None], mask, output_hidden_states=True).hidden_states
            weights = pooling_weights(landmarks_of([sentence]), len(sentence), markers=False)
            expected = weights[0] @ (hidden[3] + hidden[4])[0] / 2
            torch.testing.assert_close(parts, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("batch_tokens", [1024, 8])
def test_a_pairs_features_do_not_depend_on_its_companions(encoder, monkeypatch, batch_tokens):
    monkeypatch.setitem(batching.BATCH_TOKENS, "cpu", batch_tokens)
    reader = shared(encoder)
    sentences = reader.tokenize(PAIRS[::2] + PAIRS[1::2])
    alone = torch.cat([reader.encode([sentence]) for sentence in sentences])
    torch.testing.assert_close(reader.encode(sentences), alone, atol=4e-3, rtol=0)
    assert reader.encode([]).shape == (0, reader.width)


def test_texts_of_one_pair_each_take_one_pass_to_the_same_features(encoder, monkeypatch):
    reader = shared(encoder)
    # The first two are equally long, and their prompts begin at different tokens.
    lone = [Example("ada met bo", (0, 7), (8, 10)), Example("ada met bo today", (0, 3), (8, 10))]
    sentences = reader.tokenize([*lone, PAIRS[-1]])
    assert len(sentences[0]) == len(sentences[1])
    expected, texts = reader.encode(2 * sentences)[:3], calls_of(monkeypatch, "texts")
    torch.testing.assert_close(reader.encode(sentences), expected, atol=4e-3, rtol=0)
    assert not texts


@pytest.mark.parametrize("above", [-1e9, 0, 1e9])
def test_only_the_pairs_that_the_first_stage_leaves_have_their_prompts_read(
    encoder, monkeypatch, above
):
    def first(features):
        parts = features.view(len(features), -1, encoder.width)
        assert not parts[:, READOUT].any()
        return features[:, 1] > above

    reader = shared(encoder)
    sentences = reader.tokenize(PAIRS)
    expected, prompts = reader.encode(sentences), calls_of(monkeypatch, "readouts")
    left = expected[:, 1] > above
    assert above or 0 < left.sum() < len(left)
    expected.view(len(PAIRS), -1, encoder.width)[~left, READOUT] = 0
    torch.testing.assert_close(reader.encode(sentences, first), expected, atol=4e-3, rtol=0)
    assert sum(prompts) == left.sum()


@pytest.mark.parametrize("cached", [False, True])
def test_each_text_is_read_once_however_its_pairs_are_labelled_and_ordered(
    encoder, monkeypatch, tmp_path, cached
):
    reader, mixed = shared(encoder, FeatureCache(tmp_path) if cached else None), PAIRS[::2] + PAIRS
    expected, texts = reader.encode(reader.tokenize(mixed)), calls_of(monkeypatch, "texts")
    for _ in range(1 + cached):
        torch.testing.assert_close(reader.read(mixed).inputs, expected, atol=4e-3, rtol=0)
    assert sum(texts) == len(TEXTS)
