import json

import pytest

from continual_re.corpora import Example
from continual_re.task_nets import EncoderError, load_encoder
from continual_re.task_nets.encoders.loading import _load, load_same_encoder

EXAMPLE = Example("Ada met Bo", (0, 3), (8, 10))


def pieces(encoder, example=EXAMPLE):
    [sentence] = encoder.tokenizer.encode([example], "prompt", 64)
    ids = sentence.ids[1 : sentence.landmarks.text_end].tolist()
    return [encoder.tokenizer.backend.id_to_token(each) for each in ids]


@pytest.fixture
def bare(copied, encoder):
    """Leaves the tiny BERT with only a vocab.txt, in which some pieces are replaced."""

    def make(*more, **replaced):
        known = encoder.tokenizer.backend.get_vocab()
        words = [replaced.get(word, word) for word in sorted(known, key=known.get)]
        for path in copied.glob("tokenizer*"):
            path.unlink()
        (copied / "vocab.txt").write_text("\n".join([*words, *more]))
        return copied

    return make


@pytest.mark.parametrize(
    "config, first",
    [(None, "Ada"), ({"model_max_length": 512}, "Ada"), ({"do_lower_case": True}, "ada")],
)
def test_where_nothing_declares_the_case_the_vocabulary_tells_it(bare, config, first):
    folder = bare(cy="Ada", di="Bo")
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    assert pieces(load_encoder(folder))[0] == first


def test_an_uncased_vocabulary_stays_uncased(bare):
    assert pieces(load_encoder(bare(cy="<S>", di="<T>"))) == ["ada", "met", "bo"]


def test_a_tokenizer_file_declares_the_case_too(copied):
    (copied / "tokenizer_config.json").unlink()
    content = json.loads((copied / "tokenizer.json").read_text())
    content["normalizer"]["lowercase"] = False
    (copied / "tokenizer.json").write_text(json.dumps(content))
    assert pieces(load_encoder(copied)) == ["[UNK]", "met", "[UNK]"]


def test_a_saved_model_keeps_the_tokenization_that_it_was_made_with(bare):
    folder = bare(cy="Ada", di="Bo")
    for mends, first in ((False, "ada"), (True, "Ada")):
        identity = _load(folder, None, mends).identity()
        assert pieces(load_same_encoder(identity, None))[0] == first


def test_tokens_added_without_vectors_are_not_taken_for_markers(copied):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(copied)
    tokenizer.add_tokens(["adas", *(f"<e{i}>" for i in range(6))])
    tokenizer.save_pretrained(copied)
    found = pieces(load_encoder(copied), Example("adas met <e5>", (0, 4), (5, 8)))
    assert found == ["ada", "##s", "met", "<", "e", "##5", ">"]


def test_a_vocabulary_larger_than_the_weights_is_refused_except_to_a_saved_model(bare):
    folder = bare("one", "more")
    with pytest.raises(EncoderError, match=r"has \d+ pieces, but its weights have vectors for"):
        load_encoder(folder)
    identity = _load(folder, None, mends=False).identity()
    assert load_same_encoder(identity, None).digest == identity["hash"]


@pytest.mark.parametrize(
    "config",
    [
        {"tokenizer_class": "BertweetTokenizer"},
        {"tokenizer_class": "PhobertTokenizer"},
        {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"},
    ],
)
def test_a_slow_tokenizer_is_refused(bare, config):
    folder = bare()
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    if "Japanese" not in config["tokenizer_class"]:
        (folder / "vocab.txt").write_text("ada 2\nbo 1\n")
        (folder / "bpe.codes").write_text("a d 1\n")
    with pytest.raises(EncoderError, match="it has no fast tokenizer"):
        load_encoder(folder)
