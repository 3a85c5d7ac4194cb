import pytest
import torch
from synthetic import FAST, VERBS, rows
from torch.nn import functional

from continual_re.task_nets import FeatureCache, RelationExtractor, SettingError, hardware
from continual_re.task_nets.encoders.bert.kernels import Int8Linear, int8_feed_forward
from continual_re.task_nets.encoders.featurizer import Featurizer

pytestmark = pytest.mark.skipif(not torch.cpu._is_vnni_supported(), reason="no AVX-512 VNNI")
CPU = torch.device("cpu")


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def linear(inputs, outputs):
    layer = torch.nn.Linear(inputs, outputs).requires_grad_(False)
    layer.weight.copy_(normal(outputs, inputs) / inputs**0.5)
    layer.bias.copy_(normal(outputs) / 10)
    return layer


def error(found, expected):
    return (found - expected).norm() / expected.norm()


def tokens(seed):
    """As in BERT, one token in fifty has a few huge channels."""
    values = normal(500, 128, seed=seed)
    values[::50, :2] = torch.tensor([60.0, -90.0])
    return values


def test_outlier_channels_neither_clip_nor_coarsen_the_other_tokens():
    layer, unseen = linear(128, 64), tokens(2)
    found = Int8Linear(layer.weight, layer.bias, tokens(1), torch.float32)(unseen)
    assert error(found[::50], layer(unseen)[::50]) < 0.02
    assert error(found[1::50], layer(unseen)[1::50]) < 0.04


def test_neurons_far_past_the_ceiling_come_through_whole():
    up, down, samples, unseen = linear(128, 256), linear(256, 64), tokens(1), tokens(2)
    neurons = functional.gelu(up(samples))
    assert neurons.max() > 20
    first, second = int8_feed_forward(up, down, samples, neurons, torch.float32)
    assert error(second(first(unseen)), down(functional.gelu(up(unseen)))) < 0.05


def test_a_model_answers_alike_at_another_precision(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "INT8")
    model, probe = RelationExtractor(tiny, FAST, device="cpu"), rows(VERBS[:4], 50, seed=1)
    model.learn(rows(VERBS[:4], 40))
    model.save(tmp_path)
    answers = model.predict(probe)
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")
    loaded = RelationExtractor.load(tmp_path, device="cpu")
    assert [m.learner.featurizer.precision for m in (model, loaded)] == ["int8", "float32"]
    pairs = zip(answers, loaded.predict(probe), strict=True)
    assert sum(one["relation"] != other["relation"] for one, other in pairs) <= 1


def test_each_precision_has_its_own_cache_entries(encoder, tmp_path):
    cache = FeatureCache(tmp_path)
    exact, rounded = (
        Featurizer(encoder, FAST.encoding, CPU, cache, precision=precision)
        .read(rows(["met"], 20))
        .inputs.float()
        for precision in ("float32", "int8")
    )
    assert 0 < error(rounded, exact) < 0.1
    assert len(cache.entries()) == 2


def test_int8_is_picked_only_where_it_pays(monkeypatch):
    monkeypatch.delenv("CONTINUAL_RE_PRECISION", raising=False)
    assert hardware.pick_precision(CPU, 768) == "int8"
    assert hardware.pick_precision(CPU, 128) != "int8"
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
    assert hardware.pick_precision(CPU, 768) != "int8"
    for asked, message in (("int8", "needs a CPU with"), ("half", "must be one of")):
        monkeypatch.setenv("CONTINUAL_RE_PRECISION", asked)
        with pytest.raises(SettingError, match=message):
            hardware.pick_precision(CPU, 768)
