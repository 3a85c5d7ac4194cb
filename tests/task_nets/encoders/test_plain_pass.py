import pickle
import shutil
from pathlib import Path

import pytest
import torch
from synthetic import FAST, PAPER, TUNED, VERBS, rows

from continual_re.corpora import Example
from continual_re.task_nets import EncoderError, RelationExtractor, SettingError, load_encoder
from continual_re.task_nets.encoders.batching import landmarks_of
from continual_re.task_nets.encoders.bert.weights import Bert
from continual_re.task_nets.encoders.featurizer import Encoding, Featurizer
from continual_re.task_nets.encoders.pooling import READOUT, pooling_weights

# DeBERTa's module compiles functions as it is imported.
pytestmark = [pytest.mark.usefixtures("fp32"), pytest.mark.filterwarnings("ignore:.*jit.script")]
EXAMPLES = [
    Example("ada met bo", (0, 3), (8, 10)),
    Example("ada " * 9 + "saw bo", (0, 3), (40, 42)),
    Example("ada met bo", (8, 10), (0, 7)),
    Example("cy saw di today", (0, 2), (7, 9)),
]
RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
OTHERS = [
    ("modernbert", {"local_attention": 8}),
    ("deberta", RELATIVE),
    ("deberta-v2", RELATIVE | {"conv_kernel_size": 3}),
    ("electra", {"embedding_size": 16}),
    ("mpnet", {}),
    ("albert", {"embedding_size": 16}),
    ("convbert", {"embedding_size": 32}),  # padding leaks into its convolutions
    ("bert", {"hidden_act": "relu"}),
]
LIKE_BERT = [("camembert", {}), ("electra", {"embedding_size": 32})]


@pytest.fixture
def saved(tiny, encoder, tmp_path):
    """Saves a tiny random model of some kind, beside the tiny BERT's tokenizer."""
    import transformers as hf

    def save(kind, **settings):
        settings |= {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2}
        settings |= {"intermediate_size": 64, "vocab_size": encoder.tokenizer.first_marker}
        settings |= {"initializer_range": 0.1, "pad_token_id": 0}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = hf.AutoModel.from_config(hf.AutoConfig.for_model(kind, **settings)).eval()
        model.save_pretrained(tmp_path / kind)
        for file in Path(tiny).glob("tokenizer*"):
            shutil.copy(file, tmp_path / kind)
        return tmp_path / kind, model.requires_grad_(False)

    return save


def reader(encoder, form, **options):
    return Featurizer(encoder, Encoding(form, **options), torch.device("cpu"), None)


def parts_by_hand(model, sentence, length):
    """From the first `length` tokens, alone in their batch."""
    hidden = model(sentence.ids[None, :length], output_hidden_states=True).hidden_states
    weights = pooling_weights(landmarks_of([sentence]), length, markers=False)
    return weights[0] @ (hidden[3] + hidden[4])[0] / 2


@pytest.mark.parametrize("kind, settings", OTHERS + LIKE_BERT)
def test_each_architecture_gives_the_states_of_transformers_own_pass(saved, kind, settings):
    folder, model = saved(kind, **settings)
    encoder = pickle.loads(pickle.dumps(load_encoder(folder)))
    assert isinstance(encoder.model, Bert) == ((kind, settings) in LIKE_BERT)
    prompt, shared = reader(encoder, "prompt"), reader(encoder, "shared")
    sentences = prompt.tokenize(EXAMPLES)
    expected = torch.stack([parts_by_hand(model, each, len(each)) for each in sentences])
    torch.testing.assert_close(prompt._stack(sentences), expected, atol=1e-4, rtol=1e-4)

    sentences = shared.tokenize(EXAMPLES)
    for sentence, found in zip(sentences, shared._pairs.parts(sentences), strict=True):
        expected = parts_by_hand(model, sentence, sentence.landmarks.text_end + 1)
        whole = parts_by_hand(model, sentence, len(sentence))
        expected[READOUT] = (found if isinstance(encoder.model, Bert) else whole)[READOUT]
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)

    marked = reader(encoder, "markers").read(EXAMPLES).inputs
    alone = reader(encoder, "markers").read(EXAMPLES[2:3]).inputs
    torch.testing.assert_close(marked[2:3], alone, atol=4e-3, rtol=0)
    assert not marked[0].equal(marked[2])
    [tokens] = reader(encoder, "prompt", pools=False).read(EXAMPLES[:1]).inputs
    assert tokens.states.shape == (9, 32)


def test_another_architecture_learns_and_is_saved_but_does_not_train(saved, tmp_path, monkeypatch):
    folder, _ = saved("mpnet", max_position_embeddings=40)
    model = RelationExtractor(folder, FAST, device="cpu")
    model.learn(rows(VERBS[:3], 40))
    probe = [*rows(VERBS[:3], 10, seed=1), Example("ada met bo " * 50, (0, 3), (8, 10), "met")]
    assert model.evaluate(probe).accuracy > 80
    model.save(tmp_path / "model")
    loaded = RelationExtractor.load(tmp_path / "model", "cpu")
    found, expected = ([row["score"] for row in each.predict(probe)] for each in (loaded, model))
    assert found == pytest.approx(expected, abs=1e-5)
    for recipe in (TUNED, PAPER):
        with pytest.raises(SettingError, match=r"a mpnet model\) cannot train"):
            RelationExtractor(folder, recipe, device="cpu")
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "int8")
    with pytest.raises(SettingError, match="an encoder built like BERT"):
        reader(model.learner.encoder, "shared").read(EXAMPLES)


def test_a_decoder_that_its_configuration_does_not_give_away_is_refused(saved):
    folder, _ = saved("clip_text_model")
    with pytest.raises(EncoderError, match="it is a decoder"):
        load_encoder(folder)
