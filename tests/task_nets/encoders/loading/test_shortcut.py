import errno
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file
from synthetic import rows, save_encoder

from continual_re.task_nets import FeatureCache, load_encoder
from continual_re.task_nets.encoders import cache, loading
from continual_re.task_nets.encoders.bert import freezing
from continual_re.task_nets.encoders.bert.kernels import int8_works
from continual_re.task_nets.encoders.featurizer import Encoding, Featurizer
from continual_re.task_nets.encoders.pairs import PairReader

pytestmark = pytest.mark.usefixtures("own_cache")
PRECISION = "int8" if int8_works(torch.float32) else "float32"


def features(folder):
    encoder = load_encoder(folder)
    reader = Featurizer(encoder, Encoding("shared"), torch.device("cpu"), None, PRECISION)
    return encoder.digest, reader.read(rows(["met"], 3)).inputs.tolist()


@pytest.mark.parametrize("old_file", [False, True])
def test_the_second_time_nothing_is_prepared_and_the_features_are_the_same(
    copied, monkeypatch, old_file
):
    if old_file:
        weights = load_file(copied / "model.safetensors").items()
        named = {f"bert.{n}".replace("Norm.weight", "Norm.gamma"): w.half() for n, w in weights}
        torch.save(named, copied / "pytorch_model.bin")
        (copied / "model.safetensors").unlink()
    expected = features(copied)
    for owner, name in ((loading, "fetched"), (freezing, "_rounded"), (PairReader, "parts")):
        monkeypatch.delattr(owner, name)
    assert features(copied) == expected


def test_weights_replaced_under_the_same_size_and_date_are_noticed(copied, tmp_path):
    before, path = features(copied), copied / "model.safetensors"
    other, status = save_encoder(tmp_path / "other", seed=1), path.stat()
    path.unlink()
    shutil.copy(f"{other}/model.safetensors", path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert features(copied) == features(other) != before


def test_damaged_entries_are_prepared_again_and_clearing_removes_them(tiny):
    expected, entries = features(tiny), FeatureCache().entries()
    assert len(entries) == 2 + (PRECISION == "int8")
    for path, size in entries:
        with path.open("r+b") as file:
            file.seek(size - 9)
            file.write(b"damaged")
    assert features(tiny) == expected
    assert all(FeatureCache().find(path.stem) for path, _ in entries)
    FeatureCache().clear()
    assert not FeatureCache().entries()


@pytest.mark.parametrize("obstacle", ["full", "no folder", "limit"])
def test_a_cache_that_takes_nothing_only_costs_time(tiny, own_cache, monkeypatch, obstacle):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = features(tiny)
    shutil.rmtree(own_cache)
    if obstacle == "full":
        monkeypatch.setattr(cache, "write_atomically", full)
    elif obstacle == "limit":
        monkeypatch.setenv("CONTINUAL_RE_CACHE_GB", "0")
    else:
        own_cache.touch()
    assert features(tiny) == expected
    assert not FeatureCache().entries()
