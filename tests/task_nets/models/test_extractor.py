import itertools
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import FAST, REPLAY, VERBS, rows, same_tensors

from continual_re.corpora import DataError, Example, as_examples
from continual_re.task_nets import (
    ModelError,
    RelationExtractor,
    SettingError,
    UpdateRefused,
    parse_actions,
)

CHINESE = Example("鲁迅与周作人是兄弟", (0, 2), (3, 6), "兄弟")


def relabelled(examples, relation):
    return [replace(example, relation=relation) for example in examples]


def recall(model, verb):
    return model.evaluate(rows([verb], 50, seed=1)).accuracy


@pytest.mark.parametrize("recipe", [FAST, REPLAY], ids=["fast", "replay"])
def test_a_small_relation_is_appended_without_training_and_not_drowned(tiny, recipe):
    model = RelationExtractor(tiny, recipe)
    model.learn(rows(VERBS[:3], 400))
    funnel = model.state.network.funnel
    report = model.learn(rows(["saw"], 5))
    assert model.state.network.funnel is funnel
    assert (report.rows, report.actions, report.new) == ({"saw": 5}, None, ("saw",))
    assert recall(model, "saw") >= 60
    assert recall(model, "met") >= 80


def test_a_small_relation_is_trained_once_it_has_enough_rows(model):
    model.learn(rows(["saw"], 3))
    assert model.state.memory.few_shot.small.tolist() == [False, False, False, True]
    model.learn(rows(["saw"], 40, seed=2))
    assert not model.state.memory.few_shot.small.any()
    assert model.relations == (*VERBS[:3], "saw")
    assert recall(model, "saw") >= 80


def test_a_model_of_one_row_is_saved_but_predicts_only_with_two_relations(tiny, tmp_path):
    model = RelationExtractor(tiny, FAST)
    model.learn(rows(["met"], 1))
    model.save(tmp_path)
    model = RelationExtractor.load(tmp_path)
    with pytest.raises(ModelError, match="two relations"):
        model.predict(rows(["met"], 1))
    model.learn(rows(["saw"], 1))
    assert [a["relation"] for a in model.predict(rows(["met", "saw"], 1))] == ["met", "saw"]
    model.learn(rows(VERBS[:3], 40))
    assert recall(model, "hired") >= 80


def test_duplicates_count_once_and_a_learned_batch_is_skipped(model):
    batch = rows(["saw"], 12)
    assert model.learn(batch + batch[:5]).rows == {"saw": 12}
    state = model.state
    again = model.learn(batch[::-1])
    assert (again.rows, again.skipped, model.state) == ({}, 12, state)
    assert model.learn(rows(["saw"], 12) + rows(["saw"], 2, seed=5)).rows == {"saw": 2}


def test_held_out_rows_are_scored_and_then_learned(model):
    report = model.learn(rows(["saw", "led"], 50) + rows(["told"], 4))
    assert report.held_out.rows == 104
    assert model.state.memory.statistics.rows.tolist()[3:] == [50, 50, 4]


def test_max_drop_refuses_an_update_that_costs_known_relations(model):
    check = rows([*VERBS[:3], "saw"], 30, seed=1)
    before = model.predict(check)
    thief = relabelled(rows(["met"], 20, seed=3), "thief") + rows(["saw"], 40)
    with pytest.raises(UpdateRefused, match="unchanged") as refusal:
        model.learn(thief, check=check, max_drop=1)
    assert refusal.value.update.before.rows == 90
    assert refusal.value.update.after.relations["saw"].recall > 80
    assert model.predict(check) == before
    assert model.learn(thief, check=check, max_drop=100).drop > 1


def test_negatives_among_the_check_rows_do_not_dilute_a_drop(model):
    model.learn(relabelled(rows(VERBS[4:], 20), "NA"))
    check = rows(["met"], 10, seed=1) + relabelled(rows(VERBS[4:], 60, seed=1), "NA")
    with pytest.raises(UpdateRefused, match="Micro-F1") as refusal:
        model.learn(relabelled(rows(["met"], 200, seed=3), "NA"), check=check, max_drop=10)
    update = refusal.value.update
    assert update.before.accuracy - update.after.accuracy < 10


def test_a_bad_row_gets_an_error_and_the_others_their_answers(model):
    good = {"text": "ada met bo", "head": "ada", "tail": "bo"}
    first, bad, last = model.predict([good, good | {"tail": "cy", "id": 2}, good])
    assert (first, first["relation"]) == (last, "met")
    assert (bad["id"], bad["relation"], bad["score"]) == (2, None, None)
    assert "row 2" in bad["error"]


def test_max_drop_needs_check_rows_of_known_relations(model):
    with pytest.raises(SettingError, match="check rows"):
        model.learn(rows(["saw"], 5), check=rows(["saw"], 5, seed=1), max_drop=1)


@pytest.mark.parametrize(
    "fixed, proposal, kept",
    [
        ("reset,reset,reset", "reload,reload,reload", True),
        ("reload,reload,reload", "reset,reset,reset", False),
    ],
)
def test_proposed_actions_are_kept_only_if_they_do_as_well(tiny, fixed, proposal, kept):
    # The funnel alone predicts, and trains too briefly to make up for a reset.
    brief = replace(REPLAY, teacher_share=0, steps=8, learning_rate=1e-3, actions=fixed)
    model, proposal = RelationExtractor(tiny, brief), parse_actions(proposal)
    model.learn(rows(VERBS[:4], 40))
    for seed in range(1, 9):
        model.learn(rows(VERBS[:4], 10, seed), "reload,reload,reload")
    report = model.learn(rows(VERBS[3:5], 40, seed=9), propose=lambda seen, masks: proposal)
    assert report.proposed == proposal
    assert report.actions == (proposal if kept else parse_actions(fixed))


def test_a_proposal_wins_a_tie(tiny):
    model = RelationExtractor(tiny, REPLAY)
    model.learn(rows(VERBS[:3], 40))
    proposal = parse_actions("fuse,fuse,fuse")  # after one task, it is the same as reloading
    assert model.learn(rows(["saw", "led"], 30), propose=lambda *_: proposal).actions == proposal


def test_a_forgotten_relation_is_never_predicted_and_can_be_learned_again(model):
    model.forget("hired")
    assert {a["relation"] for a in model.predict(rows(VERBS[:3], 10, seed=1))} == {"met", "sued"}
    assert recall(model, "sued") >= 80
    assert model.learn(rows(["hired"], 40)).rows == {"hired": 40}
    with pytest.raises(ModelError, match="no relation 'fired'"):
        model.forget("fired")


def test_the_negative_class_is_one_relation_however_it_is_spelled(model):
    model.learn(relabelled(rows(["saw"], 20), "NA"))
    model.learn(relabelled(rows(["led"], 20), "no_relation") + relabelled(rows(["told"], 3), "007"))
    assert model.relations[3:] == ("NA", "007")
    assert model.negative_class == "NA"


def test_answers_keep_the_rows_fields_and_rank_probabilities(model):
    row = {"id": 7, "text": "ada met bo today", "head": "ada", "tail": "bo", "relation": "x"}
    [answer] = model.predict(pd.DataFrame([row]), top_k=9)
    assert (answer["id"], answer["input_relation"], answer["relation"]) == (7, "x", "met")
    scores = [each["score"] for each in answer["top"]]
    assert scores == sorted(scores, reverse=True)
    assert (len(scores), scores[0], sum(scores)) == (3, answer["score"], pytest.approx(1))
    unsure = {"text": "ada bo", "head": "ada", "tail": "bo"}
    assert model.predict([unsure], min_score=0.9999)[0]["relation"] is None


def test_prediction_streams_and_stores_nothing(model):
    cache = sorted(Path(os.environ["CONTINUAL_RE_CACHE"]).rglob("*"))
    endless = itertools.cycle(rows(["met"], 3))
    assert len(list(itertools.islice(model.predict_stream(endless), 1500))) == 1500
    model.learn(rows(["saw"], 21))
    assert sorted(Path(os.environ["CONTINUAL_RE_CACHE"]).rglob("*")) == cache


def test_every_ordered_pair_needs_a_negative_class_and_reads_back_to_its_spans(model):
    with pytest.raises(SettingError, match="negative class"):
        model.predict_pairs("ada met bo", ["ada", "bo"], min_score=0.5)
    model.learn(relabelled(rows(["saw"], 20), "NA"))
    answers = model.predict_pairs("ada met bo , bo", ["ada", [8, 10], [13, 15]])
    pairs = [(answer["head"], answer["tail"]) for answer in answers]
    assert pairs == list(itertools.permutations(["ada", "bo", "bo"], 2))
    assert [row.tail for row in as_examples(answers[:2])] == [(8, 10), (13, 15)]


def test_unreadable_text_is_neither_learned_nor_scored(model):
    with pytest.raises(DataError, match="bert-base-multilingual-cased"):
        model.learn([*rows(["saw"], 5), CHINESE])
    assert model.relations == tuple(VERBS[:3])
    unread, read = model.predict([CHINESE, *rows(["met"], 1)])
    assert (unread["relation"], unread["score"], read["relation"]) == (None, None, "met")
    assert "multilingual" in model.predict([CHINESE])[0]["error"]
    with pytest.raises(DataError, match="multilingual"):
        model.evaluate([CHINESE])


def test_too_many_relations_are_refused(model):
    [row] = rows(["met"], 1)
    with pytest.raises(DataError, match="limit is 2,000"):
        model.learn([replace(row, relation=str(number)) for number in range(2000)])


def test_the_same_rows_and_seed_give_the_same_weights(tiny):
    def weights(seed):
        twin = RelationExtractor(tiny, REPLAY, seed=seed, device="cpu")
        twin.learn(rows(VERBS[:3], 40))
        return twin.state.network.funnel.state_dict()

    assert same_tensors(weights(0), weights(0))
    assert not same_tensors(weights(1), weights(0))


BATCHES = st.dictionaries(st.sampled_from(VERBS[:4]), st.sampled_from([1, 6, 12, 55]), min_size=1)


@settings(max_examples=16)
@given(
    st.lists(BATCHES | st.sampled_from(VERBS[:4]), min_size=2, max_size=5),
    st.sampled_from([FAST, REPLAY]),
)
def test_after_any_batches_and_forgetting_it_predicts_what_it_knows(learner, history, recipe):
    learner = replace(learner, recipe=recipe)
    model = RelationExtractor.from_state(learner, learner.start(), seed=0)
    for number, event in enumerate(history):
        if isinstance(event, dict):
            model.learn([row for verb, n in event.items() for row in rows([verb], n, number)])
        elif event in model.relations and len(model.relations) > 1:
            model.forget(event)
        if len(model.relations) > 1:
            for answer in model.predict(rows(VERBS[:4], 1)):
                assert answer["relation"] in model.relations
                assert 0 < answer["score"] <= 1
