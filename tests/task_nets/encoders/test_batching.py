import torch
from hypothesis import given
from hypothesis import strategies as st

from continual_re.task_nets.encoders.batching import PADDING, rectangles
from continual_re.task_nets.encoders.bert import transformer


@given(st.lists(st.integers(1, 256), min_size=1), st.integers(0, 500), st.integers(256, 2000))
def test_rectangles_hold_every_sentence_with_bounded_padding(lengths, spare, most):
    groups = [lengths[run] for run in rectangles(lengths, spare, most=most)]
    assert [length for group in groups for length in group] == lengths
    for group in groups:
        assert len(group) * max(group) <= min(most, max(PADDING * sum(group), sum(group) + spare))


def test_on_a_gpu_one_long_sentence_does_not_pad_the_whole_batch(monkeypatch):
    monkeypatch.setattr(transformer, "send", lambda tensor, device: tensor)
    packing = transformer.Packing.of([256] + [25] * 1300, torch.device("cuda"))
    assert len(packing.masks) == 2
    assert len(packing.padded) < 1.2 * len(packing.packed)
