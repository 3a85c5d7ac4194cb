from dataclasses import replace

import pytest
import torch
from synthetic import FAST, PAPER, TUNED, rows, save_encoder

from continual_re.corpora import Example
from continual_re.task_nets import load_encoder
from continual_re.task_nets.encoders.batching import landmarks_of
from continual_re.task_nets.encoders.bert import transformer
from continual_re.task_nets.encoders.bert.kernels import prepacked_works
from continual_re.task_nets.encoders.featurizer import Featurizer
from continual_re.task_nets.encoders.pooling import pooling_weights

EXAMPLES = [*rows(["met"], 3), Example("ada " * 30 + "saw bo", (0, 3), (124, 126))]


def featurizer(encoder, recipe, **changes):
    return Featurizer(encoder, replace(recipe, **changes).encoding, torch.device("cpu"), cache=None)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_packed_layers_match_the_full_forward_pass(tmp_path, fp32, kind):
    from transformers import AutoModel

    encoder = load_encoder(save_encoder(tmp_path, kind))
    reference = AutoModel.from_pretrained(tmp_path)
    sentences = encoder.tokenizer.encode(EXAMPLES, form="prompt", max_tokens=256)[::-1]
    whole = featurizer(encoder, FAST, input="prompt")._stack
    with torch.no_grad():
        results = zip(sentences, whole.states(sentences), whole(sentences), strict=True)
        for sentence, states, parts in results:
            expected = reference(sentence.ids[None], output_hidden_states=True).hidden_states
            torch.testing.assert_close(states, expected[4][0], atol=1e-4, rtol=1e-4)
            weights = pooling_weights(landmarks_of([sentence]), len(states), markers=False)[0]
            pooled = weights @ (expected[3] + expected[4])[0] / 2
            torch.testing.assert_close(parts, pooled, atol=1e-4, rtol=1e-4)


def test_top_layers_over_cached_states_match_the_whole_stack(encoder, fp32):
    top, whole = (featurizer(encoder, PAPER, trainable_layers=count) for count in (1, "all"))
    sentences = whole.tokenize(EXAMPLES)
    expected = whole.trainable_stack()(sentences)
    torch.testing.assert_close(top.trainable_stack()(top.encode(sentences)), expected)


@pytest.mark.parametrize("layers", [2, "all"])
def test_before_tuning_the_layers_repeat_the_frozen_features(encoder, fp32, layers):
    frozen = featurizer(encoder, FAST, input="prompt")
    tuning = featurizer(encoder, TUNED, trainable_layers=layers)
    expected, sentences = frozen.read(EXAMPLES).inputs, tuning.read(EXAMPLES).inputs
    assert torch.stack([sentence.features for sentence in sentences]).equal(expected)
    repeated = tuning.trainable_stack()([each.tokens for each in sentences]).flatten(1)
    torch.testing.assert_close(repeated, expected[:, : 3 * 32].float(), atol=2e-3, rtol=2e-3)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = transformer.dropout(torch.ones(100_001), 0.1, torch.Generator().manual_seed(0))
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.005)


def test_threads_that_take_a_batch_each_give_the_same_features(encoder):
    examples, reader = rows(["met", "saw"], 300), featurizer(encoder, FAST)
    alone = reader.read(examples).inputs
    torch.set_num_threads(2)
    try:
        assert reader.read(examples).inputs.equal(alone)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_gradients_in_fp32_do_not_depend_on_the_kernels(encoder, fp32, monkeypatch):
    def gradients():
        stack = reader.trainable_stack()
        stack(reader.read(EXAMPLES).inputs)[..., 0].sum().backward()
        return [parameter.grad for parameter in stack.parameters()]

    reader = featurizer(encoder, PAPER, trainable_layers=2)
    plain = gradients()
    monkeypatch.setattr(transformer, "trains_faster", lambda width: prepacked_works(torch.float32))
    torch.testing.assert_close(gradients(), plain, atol=1e-4, rtol=1e-4)
