import json

import pytest
import torch
from safetensors.torch import load_file
from synthetic import save_encoder

from continual_re.task_nets import EncoderError, load_encoder

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 440473133\n"


@pytest.mark.parametrize(
    "kind, settings, cause",
    [
        ("gpt2", {}, "a decoder"),
        ("bert", {"is_decoder": True}, "a decoder"),
        ("t5", {}, "an encoder-decoder"),
        ("vit", {}, "does not read text"),
        ("bert", {"position_embedding_type": "relative_key"}, "relative positions"),
    ],
)
def test_what_is_no_text_encoder_is_refused_before_its_weights_are_read(
    tmp_path, kind, settings, cause
):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind} | settings))
    with pytest.raises(EncoderError, match=rf"a {kind} model\) is not supported: .*{cause}"):
        load_encoder(tmp_path)


@pytest.mark.parametrize("missing", ["tokenizer*", "*.safetensors", "*"])
def test_an_incomplete_folder_is_refused(copied, missing):
    for path in copied.glob(missing):
        path.unlink()
    with pytest.raises(EncoderError, match="Cannot load the encoder"):
        load_encoder(copied)


@pytest.mark.parametrize("size", [0, 5000])
@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_truncated_weights_are_refused(copied, name, size):
    if name.endswith(".bin"):
        torch.save(load_file(copied / "model.safetensors"), copied / name)
    content = (copied / name).read_bytes()
    (copied / "model.safetensors").unlink()
    (copied / name).write_bytes(content[:size])
    cause = "its weights are missing or damaged"
    if name.endswith(".bin") and not size:  # PyTorch takes whatever is no zip for its old format
        cause = "its weights are damaged, or in the format of PyTorch before 1.6"
    with pytest.raises(EncoderError, match=cause):
        load_encoder(copied)


def test_weights_in_the_unsafe_format_are_refused_and_are_the_same_encoder_once_saved_anew(copied):
    digest, path = load_encoder(copied).digest, copied / "pytorch_model.bin"
    torch.save(load_file(copied / "model.safetensors"), path, _use_new_zipfile_serialization=False)
    (copied / "model.safetensors").unlink()
    with pytest.raises(EncoderError, match="cannot be read safely"):
        load_encoder(copied)
    torch.save(torch.load(path, "cpu", weights_only=False), path)
    assert load_encoder(copied).digest == digest


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "tokenizer.json"])
def test_a_git_lfs_pointer_is_named(copied, name):
    (copied / "model.safetensors").unlink()
    (copied / name).write_text(POINTER)
    with pytest.raises(EncoderError, match=f"{name} is only a Git LFS pointer"):
        load_encoder(copied)


def test_a_wrong_vocabulary_size_is_named(copied):
    config = json.loads((copied / "config.json").read_text())
    (copied / "config.json").write_text(json.dumps(config | {"vocab_size": 999}))
    with pytest.raises(EncoderError, match=r"vocab_size call for \(999, 32\)"):
        load_encoder(copied)


def test_the_digest_follows_the_weights_and_not_the_folder(encoder, tmp_path):
    assert load_encoder(save_encoder(tmp_path / "same")).digest == encoder.digest
    assert load_encoder(save_encoder(tmp_path / "other", seed=1)).digest != encoder.digest


def test_a_missing_folder_is_not_taken_for_a_hub_name(tmp_path):
    with pytest.raises(EncoderError, match="no encoder folder"):
        load_encoder(tmp_path / "gone")
