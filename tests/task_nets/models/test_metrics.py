import pytest

from continual_re.task_nets.models.scores import metrics
from continual_re.task_nets.models.scores.metrics import Confusion, Outcome


def evaluate(triples):
    return metrics.evaluate(Outcome(*each, each[1] or "a", each[2]) for each in triples)


def test_f1_leaves_the_negative_class_out_wherever_it_stands():
    pairs = [("a", "a"), ("a", "NA"), ("NA", "b"), ("b", "b"), ("NA", "NA"), ("NA", "NA")]
    result = evaluate((relation, predicted, 1.0) for relation, predicted in pairs)
    assert result.accuracy == pytest.approx(100 * 4 / 6)
    assert result.micro_f1 == pytest.approx(100 * 2 / 3)
    assert result.macro_f1 == pytest.approx(100 * 2 / 3)
    assert (result.relations["a"].precision, result.relations["a"].recall) == (100, 50)
    assert result.confusions == [Confusion("a", "NA", 1), Confusion("NA", "b", 1)]


def test_no_answer_and_any_spelling_count_as_the_negative_class():
    result = evaluate([("Other", None, 0.2), ("Other", "no_relation", 0.9), ("a", None, 0.2)])
    assert (result.relations["Other"].recall, result.relations["a"].recall) == (100, 0)


def test_negatives_do_not_dilute_the_calibration_error_of_emitted_relations():
    result = evaluate([("a", "a", 0.9), ("NA", "a", 0.9), *[("NA", "NA", 1.0)] * 38])
    assert result.calibration_error == pytest.approx(2)
    assert result.emitted_calibration_error == pytest.approx(40)


def test_a_low_threshold_keeps_relations_that_trail_the_negative_class():
    outcomes = [Outcome("a", "NA", 0.7, "a", 0.3), Outcome("a", "a", 0.9, "a", 0.9)]
    outcomes += [Outcome("NA", "NA", 0.85, "a", 0.15)]
    found = {t.min_score: (t.triples, t.recall) for t in metrics.evaluate(outcomes).thresholds}
    assert [found[t] for t in (0.1, 0.25, 0.5, 0.95)] == [(3, 100), (2, 100), (1, 50), (0, 0)]
