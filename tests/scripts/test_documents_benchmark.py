import json

from annotated import documents
from synthetic import VERBS

from continual_re import RelationExtractor
from continual_re.corpora import as_examples
from continual_re.scripts.benchmarks.documents.memo import Memo
from continual_re.scripts.cli import main
from continual_re.task_nets.encoders.featurizer import Featurizer


def test_the_memo_gives_the_features_of_a_real_first_stage(news):
    model = RelationExtractor.load(news, "cpu")
    real, first = model.learner.featurizer, model.state.network.first_stage
    sentences, memo = real.tokenize(list(as_examples(documents(4, VERBS, 1)))), Memo(real)
    assert memo.encode(sentences, first).allclose(real.encode(sentences, first), atol=0.02)
    assert 0 < memo.verdicts[True] < memo.verdicts.total() == 80


def test_every_part_is_scored_and_then_reused(tiny, tagger, tmp_path, monkeypatch):
    for name, count in (("train", 15), ("dev", 4)):
        (tmp_path / f"{name}.json").write_text(json.dumps(documents(count, VERBS[:3], name)))
    command = ["benchmark", "documents", "--out", str(out := tmp_path / "out"), "--split", "dev"]
    command += ["--data", str(tmp_path), "--encoder", tiny, "--ner", tagger]
    command += ["--memory-encoder", tiny, "--memory-documents", "5"]
    assert main(command) == 0
    found = json.loads((out / "documents.json").read_text())
    score = RelationExtractor.load(out / "model").evaluate(tmp_path / "dev.json").micro_f1
    assert found["batches"][0]["micro-F1"] == score > 0
    assert [row["from batch"] for row in found["schema"]] == [1, 2, 3, None]
    assert [row["F1"] for row in found["text"]] == [found["text"][0]["F1"]] * 4 + [100] * 3
    assert found["time"][-1]["sentences"] == 12
    assert found["memory"][0]["peak MB"] > 0
    monkeypatch.delattr(Featurizer, "_encode")
    assert main([*command, "--parts", "text", "schema"]) == 0
    assert json.loads((out / "documents.json").read_text()) == found
