import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from synthetic import FAST, PAPER, REPLAY, VERBS, rows

from continual_re.corpora import DataError
from continual_re.task_nets import (
    IncreProtoNet,
    ModelError,
    ProtoSettings,
    RelationExtractor,
    get_recipe,
)
from continual_re.task_nets.models.books.entity_types import EntityTypes


def labelled(examples, relation, **fields):
    return [replace(example, relation=relation, **fields) for example in examples]


def answers(model, examples):
    return [answer["relation"] for answer in model.predict(examples)]


def document(*relations):
    entities = [{"start": 0, "end": 3}, {"start": 8, "end": 10}]
    return {"text": "ada met bo", "entities": entities, "relations": list(relations)}


@pytest.mark.parametrize("method", ["fast", "replay", "paper", "nearest-mean", "increprotonet"])
def test_a_later_label_replaces_the_earlier_one(tiny, tmp_path, method):
    recipes = {"fast": FAST, "replay": REPLAY, "paper": replace(PAPER, trainable_layers=0)}
    if method == "increprotonet":
        settings = ProtoSettings(filters=4, position_size=2, epochs=1, episodes=1, checkpoints=1)
        model = IncreProtoNet(tiny, settings=settings)
    else:
        model = RelationExtractor(tiny, recipes.get(method) or get_recipe(strategy=method))
    taught = rows(VERBS[:3], 12)
    model.learn(taught)
    update = model.learn(labelled(taught[:2], "hired"))
    assert (update.corrections, update.rows) == ({("met", "hired"): 2}, {"hired": 2})
    model.save(tmp_path)
    model = type(model).load(tmp_path)
    assert answers(model, taught[:2]) == ["hired", "hired"]
    assert dict(model.scoring.books.rows) == {"met": 10, "hired": 14, "sued": 12}
    assert model.learn(taught[:1]).corrections == {("hired", "met"): 1}
    assert answers(model, taught[:2]) == ["met", "hired"]


def test_corrected_rows_leave_their_old_relation_so_that_rows_like_them_follow(model):
    mistaken = rows(["saw"], 30)
    model.learn(labelled(mistaken, "met"))
    model.learn(mistaken)
    assert model.state.memory.statistics.rows.tolist() == [40, 40, 40, 30]
    assert model.evaluate(rows(["saw"], 40, seed=1)).accuracy >= 85


def test_a_relation_whose_rows_are_all_corrected_is_gone(model):
    model.learn(labelled(rows(["met"], 40), "greeted"))
    assert model.relations == ("hired", "sued", "greeted")
    assert answers(model, rows(["met"], 10, seed=1)).count("greeted") >= 8


def test_rows_learned_by_a_released_model_are_known_and_can_be_corrected(tmp_path):
    released = Path(__file__).parents[2] / "released"
    folder = shutil.copytree(released / "format-3/fast", tmp_path / "model")
    model, taught = RelationExtractor.load(folder, "cpu", released / "encoder"), rows(["met"], 25)
    assert model.learn(taught).skipped == 25
    assert model.learn(labelled(taught[:3], "sued")).corrections == {("met", "sued"): 3}
    assert answers(model, taught[:3]) == ["sued"] * 3


def test_several_labels_in_one_batch_are_all_learned_and_reported(model):
    [row] = rows(["saw"], 1)
    update = model.learn([row, replace(row, relation="led")])
    assert (update.rows, update.corrections) == ({"saw": 1, "led": 1}, {})
    assert [[each.relation for each in pair] for pair in update.several_labels] == [["saw", "led"]]


def test_an_unannotated_pair_corrects_a_label_only_where_the_batch_uses_that_relation(model):
    model.learn([document({"head": 0, "tail": 1, "relation": "met"})])
    assert not model.learn([document()]).corrections
    assert model.learn([document(), *rows(["met"], 1, 7)]).corrections == {
        ("met", "no_relation"): 1
    }


def test_spellings_are_one_relation_under_the_first(model):
    model.learn(labelled(rows(["saw"], 5), "born_in") + labelled(rows(["saw"], 5, 1), "Born In"))
    update = model.learn(labelled(rows(["saw"], 5, 2), "BORN-IN\u200b"))
    assert (model.relations[3:], update.rows, update.new) == (("born_in",), {"born_in": 5}, ())
    assert list(model.evaluate(labelled(rows(["met"], 5), "MET")).relations) == ["met"]


def test_a_declared_negative_class_is_the_negative_class(model, tmp_path):
    with pytest.raises(DataError, match="No row has the negative class 'nix'"):
        model.learn(rows(["saw"], 3), negative="nix")
    model.learn(labelled(rows(["saw", "led"], 30), "nichts"), negative="Nichts")
    model.save(tmp_path)
    model = RelationExtractor.load(tmp_path)
    assert model.learn(labelled(rows(["told"], 9), "N/A")).rows == {"nichts": 9}
    assert (model.negative_class, model.state.memory.has_negatives) == ("nichts", True)
    assert model.evaluate(labelled(rows(["saw"], 20, 1), "NA")).micro_f1 == 0


def test_renaming_keeps_the_answers_and_frees_the_old_name(model):
    probe = rows(VERBS[:3], 5, seed=1)
    before = answers(model, probe)
    model.rename("MET", "greeted")
    assert answers(model, probe) == [name.replace("met", "greeted") for name in before]
    assert model.learn(labelled(rows(["met"], 40), "greeted")).skipped == 40
    model.learn(labelled(rows(["saw"], 30), "met"))
    assert model.relations == ("greeted", "hired", "sued", "met")
    assert answers(model, rows(["saw"], 10, seed=1)).count("met") >= 8


def test_merged_relations_add_their_scores_and_are_forgotten_together(model):
    probe = rows(VERBS[:3], 4, seed=1)
    before = [{e["relation"]: e["score"] for e in a["top"]} for a in model.predict(probe, top_k=3)]
    model.rename("hired", "Met")
    for old, answer in zip(before, model.predict(probe, top_k=3), strict=True):
        scores = {each["relation"]: each["score"] for each in answer["top"]}
        assert scores == pytest.approx({"met": old["met"] + old["hired"], "sued": old["sued"]})
    model.learn(rows(["saw"], 20))
    model.forget("met")
    assert model.state.relations == model.relations == ("sued", "saw")


def test_a_relation_can_merge_into_the_negative_class_but_not_the_reverse(model):
    model.learn(labelled(rows(["saw"], 30), "NA"))
    with pytest.raises(ModelError, match="negative class"):
        model.rename("NA", "met")
    model.rename("sued", "no_relation")
    model.rename("NA", "nothing")
    assert (model.relations, model.negative_class) == (("met", "hired", "nothing"), "nothing")
    assert answers(model, rows(["sued", "saw"], 10, seed=1)).count("nothing") >= 17


def test_types_tell_apart_what_the_text_does_not_and_unknown_ones_change_nothing(tiny):
    model, both = RelationExtractor(tiny, FAST), rows(["met"], 120)
    people = labelled(both[:60], "knows", head_type="Peop", tail_type="Peop")
    model.learn(people + labelled(both[60:], "visited", head_type="Peop", tail_type="Loc"))
    probe = rows(["met"], 30, seed=1)
    for relation, tail in (("visited", "LOC"), ("knows", "person")):
        typed = labelled(probe, relation, head_type="PER", tail_type=tail)
        assert model.evaluate(typed).recall > model.evaluate(labelled(probe, relation)).recall + 10
    foreign = labelled(probe, "met", head_type="PERSON", tail_type="GPE")
    assert model.predict(foreign) == model.predict(probe)
    json.dumps(model.scoring.pack()[0])


def test_few_rows_say_little_against_a_type():
    [row] = labelled(rows(["met"], 1), "met", head_type="a", tail_type="b")
    swapped = [replace(row, tail_type="a")]
    few, many = (EntityTypes().updated([row] * n).penalties(swapped, ["met"]) for n in (1, 100))
    assert 0 < few.item() < 1 < 3 < many.item()


def test_rows_learned_as_a_relation_can_be_declared_negative_afterwards(model):
    nothing = labelled(rows(["saw", "led"], 30), "nichts")
    model.learn(nothing)
    update = model.learn(nothing, negative="nichts")
    assert (update.negative_class, update.corrections) == ("nichts", {})
    assert model.state.relations == (*VERBS[:3], "no_relation")
    assert model.learn(nothing).skipped == 60
