from dataclasses import replace

import pytest
import torch
from synthetic import FAST, VERBS, rows
from torch.nn import functional

from continual_re.task_nets import FeatureCache, RelationExtractor, SettingError
from continual_re.task_nets.encoders.bert import kernels, precision
from continual_re.task_nets.encoders.bert.kernels import Int8Linear, Int8Product
from continual_re.task_nets.encoders.featurizer import Featurizer
from continual_re.task_nets.hardware import compute_dtype

pytestmark = pytest.mark.skipif(not kernels.int8_works(torch.float32), reason="no int8 kernels")
PROBES = (kernels.weight_levels, kernels.int8_works, kernels.prepacked_works)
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
    found = Int8Linear(kernels.rounded_linear(layer.weight, layer.bias, tokens(1)), torch.float32)(
        unseen
    )
    assert error(found[::50], layer(unseen)[::50]) < 0.02
    assert error(found[1::50], layer(unseen)[1::50]) < 0.04 * 127 / kernels.weight_levels()


@pytest.mark.parametrize("rows", [3, 300])
def test_inner_products_are_exact_at_any_size_and_layout(rows):
    left, right = torch.randn(2, 300, 260, generator=torch.Generator().manual_seed(0))
    found = kernels.inner(left[:rows].T, right[:rows].T)
    torch.testing.assert_close(found, left[:rows].T @ right[:rows], atol=1e-3, rtol=0)


def test_neurons_far_past_the_ceiling_come_through_whole():
    up, down, samples, unseen = linear(128, 256), linear(256, 64), tokens(1), tokens(2)
    neurons = functional.gelu(up(samples))
    assert neurons.max() > 20
    rounded = kernels.rounded_feed_forward(up, down, samples, neurons)
    first, second = Int8Linear(rounded[0], None), Int8Product(rounded[1], torch.float32)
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


def test_int8_is_picked_only_where_it_pays(encoder, monkeypatch):
    def picked(form):
        return Featurizer(encoder, replace(FAST.encoding, input=form), CPU, None).precision

    monkeypatch.delenv("CONTINUAL_RE_PRECISION", raising=False)
    assert picked("shared") != "int8"
    monkeypatch.setattr(precision, "INT8_FROM_WIDTH", encoder.width)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: True)
    for levels in (127, 64):  # as ONEDNN_MAX_CPU_ISA=AVX2 leaves them
        monkeypatch.setattr(precision, "weight_levels", lambda levels=levels: levels)
        assert (picked("shared"), picked("prompt") == "int8") == ("int8", levels == 127)
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "half")
    with pytest.raises(SettingError, match="must be one of"):
        Featurizer(encoder, FAST.encoding, CPU, None)


@pytest.mark.parametrize(
    "cpu, width, faster", [("AMD EPYC", 768, True), ("AMD EPYC", 128, False), ("Intel", 768, False)]
)
def test_training_goes_through_onednn_only_where_it_pays(monkeypatch, cpu, width, faster):
    real = torch.cpu.get_capabilities()
    assert "cpu_name" in real
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {**real, "cpu_name": cpu})
    assert kernels.trains_faster(width) == faster


class Failing:
    def __getattr__(self, name):
        def operator(*arguments):
            raise RuntimeError("could not create a primitive descriptor")

        return operator


@pytest.fixture
def probes_again():
    yield (forget := lambda: [each.cache_clear() for each in PROBES])
    forget()


@pytest.mark.parametrize("operators", [object(), Failing()])
def test_without_onednns_operators_the_plain_layers_run(
    encoder, monkeypatch, probes_again, operators
):
    monkeypatch.delenv("CONTINUAL_RE_PRECISION", raising=False)
    monkeypatch.setattr(precision, "INT8_FROM_WIDTH", encoder.width)
    examples, floating = rows(["met"], 5), str(compute_dtype(CPU)).removeprefix("torch.")
    usual = Featurizer(encoder, FAST.encoding, CPU, None, floating)
    expected = usual.read(examples).inputs.float()
    monkeypatch.setattr(kernels, "_FLOAT", operators)
    monkeypatch.setattr(kernels, "_INTEGER", operators)
    probes_again()
    plain = Featurizer(encoder, FAST.encoding, CPU, None)
    assert error(plain.read(examples).inputs.float(), expected) < 0.05
    assert (plain.precision, plain._key(examples)) == (floating, usual._key(examples))
    with pytest.raises(SettingError, match="int8, which needs"):
        Featurizer(encoder, FAST.encoding, CPU, None, "int8").read(examples)
