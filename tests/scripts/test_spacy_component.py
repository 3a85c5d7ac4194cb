import shutil
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

spacy = pytest.importorskip("spacy")


def pipeline(folder):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    EntryPoint("", project["entry-points"]["spacy_factories"]["continual_re"], "").load()
    nlp = spacy.blank("en")
    patterns = [{"label": "NAME", "pattern": name, "id": name.upper()} for name in ("ada", "bo")]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.add_pipe("continual_re", config={"model": str(folder)})
    return nlp


def said(doc):
    return [(t["head_id"], t["head_type"], t["relation"], t["tail"]) for t in doc._.relations]


def test_each_doc_gets_its_own_relations(news):
    docs = pipeline(news).pipe(["ada met bo today", "", "bo hired ada here"], batch_size=2)
    expected = [[("ADA", "NAME", "met", "bo")], [], [("BO", "NAME", "hired", "ada")]]
    assert list(map(said, docs)) == expected


def test_a_saved_pipeline_needs_no_other_folder(news, tmp_path):
    nlp = pipeline(shutil.copytree(news, tmp_path / "model"))
    expected = nlp("ada met bo today")._.relations
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "model")
    assert spacy.load(tmp_path / "pipeline")("ada met bo today")._.relations == expected != []
