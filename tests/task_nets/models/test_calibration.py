from dataclasses import replace

import pytest
import torch
from synthetic import FAST, VERBS, rows

from continual_re.task_nets import RelationExtractor
from continual_re.task_nets.models.folds import held_out_folds
from continual_re.task_nets.models.scores.calibration import Calibration, scarce_lift


def drawn(truth):
    """Labels that follow these logits."""
    return torch.multinomial(truth.softmax(dim=1), 1, generator=torch.Generator().manual_seed(1))[
        :, 0
    ]


LOGITS = 6 * torch.randn(4000, 4, generator=torch.Generator().manual_seed(0))
NONE, FIRST = torch.zeros(4, dtype=torch.bool), torch.arange(4) == 0


def test_calibration_finds_the_temperature_that_made_the_labels():
    assert Calibration().best.tolist() == pytest.approx([1, 1])
    found = Calibration().updated(LOGITS, drawn(LOGITS / 3), NONE)
    assert found.best.tolist() == pytest.approx([3, 1], rel=0.1)


def test_emitted_relations_are_calibrated_beside_many_negatives():
    labels = drawn(LOGITS / 2 + 4 * FIRST)
    scores, answers = (
        Calibration().updated(LOGITS, labels, FIRST).probabilities(LOGITS, FIRST).max(1)
    )
    emitted = answers > 0
    assert abs((scores - (answers == labels).float())[emitted].mean()) < 0.04
    assert (LOGITS.argmax(dim=1) == labels).sum() < (answers == labels).sum()


def test_a_scarce_relation_is_lifted_by_what_it_was_drowned():
    labels = drawn(LOGITS)
    assert scarce_lift(LOGITS - 3 * FIRST, labels, FIRST) == pytest.approx(3, abs=0.75)
    assert scarce_lift(LOGITS[labels == 0] - 3 * FIRST, labels[labels == 0], FIRST) == 0


@pytest.mark.parametrize("count", [5, 60])
def test_a_minimum_score_rejects_untaught_relations_and_keeps_right_answers(tiny, count):
    model = RelationExtractor(tiny, FAST, device="cpu")
    model.learn(rows(VERBS[:5], count))
    taught, untaught = rows(VERBS[:5], 40, seed=1), rows(VERBS[5:], 40)
    assert all(answer["relation"] for answer in model.predict(untaught))
    kept, plain = (model.evaluate(taught, min_score=each).accuracy for each in (0.5, 0))
    assert kept >= 0.8 * plain
    rejected = [answer["relation"] is None for answer in model.predict(untaught, min_score=0.5)]
    assert sum(rejected) / len(rejected) >= 2 * (1 - kept / plain) + 0.1


def test_few_rows_are_each_held_out_once_and_many_rows_in_one_fold():
    few = rows(VERBS[:2], 7) + rows(["saw"], 1)
    assert sorted(sum(held_out_folds(few, (), 0, quick=True), [])) == list(range(14))  # noqa: RUF017
    assert [len(fold) for fold in held_out_folds(rows(VERBS[:2], 50), (), 0, quick=True)] == [20]
    assert held_out_folds(rows(["met"], 50), (), 0, quick=True) == []


def test_a_batch_of_negatives_alone_does_not_silence_the_relations(model):
    model.learn([replace(each, relation="NA") for each in rows(VERBS[5:], 100)])
    assert model.evaluate(rows(VERBS[:3], 30, seed=1)).recall >= 75
