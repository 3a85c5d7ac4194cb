from collections import Counter

import pytest
import torch
from annotated import save_tagger
from transformers import AutoModelForTokenClassification

from continual_re.corpora import Document, Entity
from continual_re.task_nets import EncoderError
from continual_re.task_nets.extraction.tagger import Tagger, _mended
from continual_re.task_nets.extraction.token_classifier import load_token_classifier

CPU = torch.device("cpu")


def names(tagger, *texts):
    found = Tagger(tagger, CPU).entities(texts)
    return [[t[e.start : e.end] for e in each] for t, each in zip(texts, found, strict=True)]


def test_names_are_whole_words_and_may_have_several(tagger):
    found = names(tagger, "Adam met Bo York, twice", "\u200b", "[SEP] cy")
    assert found == [["Adam", "Bo York"], [], ["cy"]]


def test_a_name_is_not_cut_at_its_punctuation(tagger):
    assert names(tagger, "Jo'Di met Ada-Bo. Cy led") == [["Jo'Di", "Ada", "Bo", "Cy"]]


def test_initials_keep_their_last_full_stop():
    pieces = [Entity(3, 4, "LOC"), Entity(5, 6, "LOC"), Entity(11, 15, "LOC")]
    assert [each.span for each in _mended("In N.C. or Iowa.", pieces)] == [(3, 7), (11, 15)]


def test_a_sentence_longer_than_the_tagger_reads_is_tagged_to_its_end(tagger):
    assert names(tagger, "ada york met " * 500) == [["ada york"] * 500]


@pytest.mark.parametrize("activation", ["gelu", "relu"], ids=["our layers", "transformers"])
def test_the_logits_are_the_models_own(tiny, tmp_path, activation, monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")
    folder = save_tagger(tiny, tmp_path, random=True, hidden_act=activation)
    sentences = [torch.arange(2, 19), torch.arange(5, 9)]
    peer = AutoModelForTokenClassification.from_pretrained(folder)
    expected = torch.cat([peer(ids[None]).logits[0] for ids in sentences])
    assert load_token_classifier(folder, CPU).logits(sentences).allclose(expected, atol=1e-4)


def test_documents_keep_their_order_and_any_entities_given(tagger):
    given = [Document("ada met bo", []), Document("Told.\r\n\r\nCy led."), Document(" ")]
    found = list(Tagger(tagger, CPU).documents(given * 300, Counter()))
    spans = [([e.span for e in each.entities or ()], tagged) for each, tagged in found]
    assert spans == [([], False), ([(9, 11)], True), ([], False)] * 300


def test_what_is_no_tagger_is_refused_in_one_line(tiny, tmp_path):
    for name, cause in ((tiny, "no token classifier"), (str(tmp_path / "x"), "no such folder")):
        with pytest.raises(EncoderError, match=rf"^[^\n]*tagger [^\n]*{cause}[^\n]*$"):
            names(name, "ada")
