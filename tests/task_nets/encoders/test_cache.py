import multiprocessing
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from synthetic import FAST, PAPER, rows, save_encoder

from continual_re.task_nets import FeatureCache, load_encoder
from continual_re.task_nets.encoders.featurizer import Featurizer

EXAMPLES = rows(["met", "saw", "led"], 5)


@pytest.fixture
def reader(encoder, tmp_path):
    """Makes featurizers that share a cache folder, and lists how many sentences they encode."""

    def make(recipe=FAST, encoder=encoder, fail_after=None):
        featurizer = Featurizer(
            encoder, recipe.encoding, torch.device("cpu"), FeatureCache(tmp_path / "c")
        )
        encode, featurizer.encoded = featurizer._encode, []

        def counted(sentences):
            if len(featurizer.encoded) == fail_after:
                raise KeyboardInterrupt
            featurizer.encoded.append(len(sentences))
            return encode(sentences)

        featurizer._encode = counted
        return featurizer

    return make


def test_each_sentence_is_encoded_once_whatever_the_order_of_relations(reader):
    first, second = reader(), reader()
    features = first.read(EXAMPLES).inputs
    order = [10, 0, 11, 1, 12, 2, 13, 3, 14, 4]
    assert second.read([EXAMPLES[i] for i in order]).inputs.equal(features[order])
    assert (first.encoded, second.encoded) == ([5, 5, 5], [])


def test_an_interrupted_encoding_goes_on_where_it_stopped(reader):
    with pytest.raises(KeyboardInterrupt):
        reader(fail_after=2).read(EXAMPLES)
    resumed = reader()
    resumed.read(EXAMPLES)
    assert resumed.encoded == [5]


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-9] + bytes(9), lambda b: b""])
def test_a_damaged_entry_is_rebuilt(reader, damage):
    first, second = reader(), reader()
    features = first.read(EXAMPLES).inputs.clone()
    path, _ = first.cache.entries()[0]
    path.write_bytes(damage(path.read_bytes()))
    assert second.read(EXAMPLES).inputs.equal(features)
    assert second.encoded == [5]


def test_another_encoder_or_setting_gets_no_stale_features(reader, tmp_path):
    reader().read(EXAMPLES)
    other = load_encoder(save_encoder(tmp_path / "other", seed=1))
    for changed in (reader(encoder=other), reader(replace(FAST, max_tokens=32))):
        changed.read(EXAMPLES)
        assert changed.encoded == [5, 5, 5]


def test_the_states_below_trainable_layers_are_cached(reader):
    recipe = replace(PAPER, trainable_layers=1)
    sentences, second = reader(recipe).read(EXAMPLES).inputs, reader(recipe)
    for one, other in zip(sentences, second.read(EXAMPLES).inputs, strict=True):
        assert one.states.shape == (10, 32)
        assert one.states.equal(other.states)
        assert one.landmarks == other.landmarks
    assert second.encoded == []


def test_the_size_limit_evicts_the_oldest_entries(tmp_path):
    cache = FeatureCache(tmp_path, limit_gb=15e-6)
    for key in ("a0", "a1", "a2", "a3", "a4"):
        assert len(cache.fetch(key, lambda: {"x": torch.ones(1000)})["x"]) == 1000
    assert len(cache.entries()) == 3
    assert (tmp_path / "a4.safetensors").exists()


def test_a_file_that_windows_will_not_delete_stops_nothing(tmp_path, monkeypatch):
    def refusing(path, missing_ok=False):
        if path.stem == "a0" and path.suffix == ".safetensors":
            raise PermissionError("The file is being used by another process.")
        unlink(path, missing_ok=missing_ok)

    cache, unlink = FeatureCache(tmp_path, limit_gb=15e-6), Path.unlink
    monkeypatch.setattr(Path, "unlink", refusing)
    for key in ("a0", "a1", "a2", "a3", "a4"):
        cache.fetch(key, lambda: {"x": torch.ones(1000)})
    assert len(cache.entries()) == 3
    cache.clear()
    assert [path.stem for path, _ in cache.entries()] == ["a0"]


def fill(folder):
    def compute():
        with (folder / "log").open("a") as log:
            log.write("x")
        return {"x": torch.ones(10)}

    for key in range(40):
        FeatureCache(folder).fetch(f"{key:02x}", compute)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_processes_that_fill_one_cache_compute_each_entry_once(tmp_path):
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=fill, args=(tmp_path,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert (tmp_path / "log").read_text() == "x" * 40
