from dataclasses import replace

import pytest
import torch
from synthetic import FAST, VERBS, rows

from continual_re.task_nets import Learner, RelationExtractor, SettingError
from continual_re.task_nets.encoders.pairs import PairReader
from continual_re.task_nets.models.extractor import evaluation_of
from continual_re.task_nets.strategies.closed_form import former_negatives, kernel


def negatives(verbs, count, seed=0):
    return [replace(each, relation="no_relation") for each in rows(verbs, count, seed)]


@pytest.fixture
def beside_negatives(tiny):
    """It knows two relations, and takes four other verbs for none."""
    model = RelationExtractor(tiny, FAST, device="cpu")
    model.learn(rows(VERBS[:2], 60) + negatives(VERBS[2:6], 90))
    return model


def test_the_order_of_the_tasks_hardly_matters(encoder):
    learner = Learner.of(encoder, FAST, torch.device("cpu"))
    tasks = [learner.featurizer.read(rows(VERBS[t : t + 2], 30)) for t in (0, 2, 4)]
    probe, answers = learner.featurizer.read(rows(VERBS[:6], 20, seed=1)), []
    for order in (tasks, tasks[::-1]):
        state = learner.start()
        for task in order:
            state = learner.learn(state, learner.prepare(state, task), None, seed=0)
        answers.append([state.relations[i] for i in state.network.scores(probe.inputs).argmax(1)])
    assert sum(one == other for one, other in zip(*answers, strict=True)) >= 118


def test_actions_are_refused_with_the_recipes_that_take_them(model):
    with pytest.raises(SettingError, match=r"no funnel.*search, budget, paper"):
        model.learn(rows(["saw"], 5), "add,add,add")


@pytest.mark.parametrize("with_negatives", [True, False])
def test_a_relation_that_used_to_be_negative_is_won_back(tiny, monkeypatch, with_negatives):
    def recall():
        model = RelationExtractor(tiny, FAST, device="cpu")
        model.learn(rows(VERBS[:2], 60) + negatives(VERBS[2:5], 200))
        model.learn(rows(VERBS[2:3], 30, seed=2) + negatives(VERBS[3:5], 30 * with_negatives, 2))
        scores = model.evaluate(rows(VERBS[2:3], 60, seed=1) + negatives(VERBS[3:5], 60, seed=1))
        assert scores.relations["no_relation"].recall >= 70
        return scores.relations[VERBS[2]].recall

    mended = recall()
    monkeypatch.setattr(former_negatives, "SUSPECT", 9.0)
    assert mended >= max(55, recall() + 15)


def test_the_first_stage_spares_prompts_and_hardly_changes_an_answer(beside_negatives, monkeypatch):
    model, probe = beside_negatives, rows(VERBS[:2], 25, seed=1) + negatives(VERBS[2:6], 50, seed=1)
    in_full = evaluation_of(model.learner.featurizer.read(probe), model.state, model.scoring)
    features, found = PairReader.features, []

    def watched(*arguments):
        found.append(features(*arguments))
        return found[-1]

    monkeypatch.setattr(PairReader, "features", watched)
    assert model.evaluate(probe).micro_f1 == pytest.approx(in_full.micro_f1, abs=2)
    prompted = (torch.cat(found) * (1 - model.state.memory.unprompted)).any(dim=1)
    assert 0 < prompted.float().mean() < 0.5


def test_an_answer_does_not_depend_on_the_other_pairs(beside_negatives, tmp_path):
    beside_negatives.save(tmp_path)
    text, names = "ada met bo today , cy paid di", ["ada", "bo", "cy", "di"]
    together = beside_negatives.predict_pairs(text, names)
    loaded = RelationExtractor.load(tmp_path)
    for answer in together:
        [alone] = loaded.predict([{"text": text, "head": answer["head"], "tail": answer["tail"]}])
        assert alone["relation"] == answer["relation"]
        assert alone["score"] == pytest.approx(answer["score"], abs=0.01)


def test_many_relations_are_thinned_to_a_bounded_number_of_points(tiny, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_POINTS", 20)
    model = RelationExtractor(tiny, FAST, device="cpu")
    model.learn(rows(VERBS, 30))
    assert len(model.state.memory.weights) == 20
    assert model.evaluate(rows(VERBS, 10, seed=1)).accuracy >= 80


def test_a_rare_relation_far_from_many_like_rows_does_not_overflow(learner):
    learner = replace(learner, recipe=FAST)
    read = learner.featurizer.read(rows(["met"], 1) + rows(["saw"], 1))
    given = read.take([0] * 2000 + [1] * 3)
    state = learner.learn(learner.start(), learner.prepare(learner.start(), given), None, seed=0)
    assert state.count_right(read) == 2
