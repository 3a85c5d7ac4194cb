import pytest
import torch

from continual_re.task_nets.models.scores.calibration import Calibration
from continual_re.task_nets.models.scores.metrics import Confusion, evaluate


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


def test_calibration_error_is_the_gap_between_score_and_accuracy():
    assert evaluate([("a", "a", 0.9), ("a", "b", 0.9)]).calibration_error == pytest.approx(40)


def test_calibration_finds_the_temperature_that_made_the_labels():
    generator = torch.Generator().manual_seed(0)
    logits = 6 * torch.randn(5000, 4, generator=generator)
    labels = torch.multinomial((logits / 3).softmax(dim=1), 1, generator=generator)[:, 0]
    assert Calibration().best.tolist() == pytest.approx([1, 1])
    assert Calibration().updated(logits, labels).best.tolist() == pytest.approx([3, 1], rel=0.1)
