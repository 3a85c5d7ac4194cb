from collections import Counter
from itertools import count, islice

import pytest
from annotated import TAGS, documents, save_tagger

from continual_re import RelationExtractor
from continual_re.task_nets import SettingError


@pytest.fixture(scope="module")
def taught(news):
    return RelationExtractor.load(news, "cpu")


def test_raw_text_gives_triples_with_offsets_into_it(taught, tagger):
    text = "Late.\r\n\r\nada hired bo today\r\n\r\ncy met di here"
    found = list(taught.extract(text, ner=tagger))
    said = [(t["head"], t["relation"], t["tail"], t["head_type"]) for t in found]
    assert said == [("ada", "hired", "bo", "PER"), ("cy", "met", "di", "PER")]
    assert [text[t["tail_start"] : t["tail_end"]] for t in found] == ["bo", "di"]


@pytest.mark.parametrize("step", [0, 9, 18])
def test_there_are_as_many_triples_as_evaluate_says_and_no_tagger_is_loaded(taught, step):
    given = documents(15, seed=1)
    point = taught.evaluate(given).thresholds[step]
    assert len([*taught.extract(given, ner="./absent", min_score=point.min_score)]) == point.triples


def test_a_taggers_types_count_only_if_the_model_knows_them_all(taught, tiny, tagger, tmp_path):
    seen = []

    class Watched(RelationExtractor):
        def _tokenize(self, examples):
            seen.append(examples[0].head_type)
            return super()._tokenize(examples)

    taught.save(tmp_path / "model")
    model, other = Watched.load(tmp_path / "model"), save_tagger(tiny, tmp_path, [*TAGS, "B-GPE"])
    printed = [next(model.extract("ada met bo today", ner=n))["head_type"] for n in (tagger, other)]
    assert (seen, printed) == (["PER", None], ["PER", "PER"])


def test_bad_and_unreadable_documents_are_reported_and_the_rest_go_on(taught, caplog):
    foreign = {"text": "Ада Бо", "entities": ["Ада", "Бо"]}
    given, skipped = [{"text": "a", "entities": [[0, 9]]}, foreign, *documents(1)], Counter()
    assert [t["document"] for t in taught.extract(given, skipped=skipped)] == ["row 3", "row 4"]
    assert [message[:5] for message in caplog.messages] == ["row 1", "row 2"]
    assert skipped.total() == 3


def test_an_endless_stream_is_read_only_a_little_ahead(taught):
    numbers, [one, _] = count(), documents(1)
    endless = (one | {"text": f"{one['text']} {number}"} for number in numbers)
    assert len(list(islice(taught.extract(endless, min_score=0), 3))) == 3
    assert next(numbers) < 1100


def test_a_model_without_negatives_needs_a_min_score(model):
    with pytest.raises(SettingError, match="no_relation"):
        model.extract(documents(1))
    assert len(list(model.extract(documents(1), min_score=0))) == 4
