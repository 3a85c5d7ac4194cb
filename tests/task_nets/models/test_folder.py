import errno
import json
import os
import shutil
from dataclasses import replace

import pytest
from synthetic import FAST, PAPER, REPLAY, TUNED, VERBS, rows, save_encoder

from continual_re.task_nets import EncoderError, ModelError, RelationExtractor, undo
from continual_re.task_nets.models.folder import FORMAT_VERSION

PROBE = rows(VERBS[:5], 3, seed=1)


def relations(folder):
    return RelationExtractor.load(folder).relations


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "recipe",
    [FAST, TUNED, REPLAY, PAPER, *(replace(PAPER, trainable_layers=n) for n in (1, 0))],
)
def test_a_loaded_model_predicts_and_goes_on_learning_like_the_original(tiny, tmp_path, recipe):
    model = RelationExtractor(tiny, recipe, device="cpu")
    model.learn(rows(VERBS[:2], 25))
    model.learn(
        rows(VERBS[2:3], 25) + rows(VERBS[3:4], 2), "add,reload,add" if recipe.has_funnel else None
    )
    model.save(tmp_path)
    loaded = RelationExtractor.load(tmp_path, device="cpu")
    assert loaded.predict(PROBE) == model.predict(PROBE)
    for each in (model, loaded):
        each.learn(rows(VERBS[3:5], 25), "fuse,add,remove" if recipe.has_funnel else None)
    assert loaded.predict(PROBE) == model.predict(PROBE)


def test_a_fast_model_holds_json_and_safetensors_and_no_sentence(saved):
    files = [path for path in saved.iterdir() if path.name != ".lock"]
    assert sorted(path.suffix for path in files) == [".json", ".safetensors"]
    content = b"".join(path.read_bytes() for path in files)
    assert not any(example.text.encode() in content for example in rows(VERBS[:3], 40))


def test_undo_swaps_the_last_two_versions_and_older_ones_are_deleted(model, saved):
    with pytest.raises(ModelError, match="no previous version"):
        undo(saved)
    for verb in ("saw", "led"):
        model.learn(rows([verb], 3))
        model.save(saved)
    model.save(saved)
    assert len(list(saved.glob("*.safetensors"))) == 2
    undo(saved)
    assert relations(saved)[-1] == "saw"
    undo(saved)
    assert relations(saved)[-1] == "led"


@pytest.mark.parametrize("failing_write", [0, 1])
def test_a_full_disk_leaves_the_old_model_whole(model, saved, monkeypatch, failing_write):
    before, writes = model.predict(PROBE), iter(range(2))

    def fsync(descriptor):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model.learn(rows(["saw"], 3))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        model.save(saved)
    assert RelationExtractor.load(saved).predict(PROBE) == before
    model.save(saved)
    assert relations(saved)[-1] == "saw"


def test_saving_over_someone_elses_update_is_refused(saved):
    one, other = RelationExtractor.load(saved), RelationExtractor.load(saved)
    one.learn(rows(["saw"], 3))
    other.learn(rows(["led"], 3))
    one.save(saved)
    with pytest.raises(ModelError, match="has changed since"):
        other.save(saved)
    assert relations(saved)[-1] == "saw"


def test_an_unrelated_model_is_replaced_only_on_request_and_can_be_brought_back(tiny, saved):
    other = RelationExtractor(tiny, FAST)
    other.learn(rows(["saw", "led"], 3))
    with pytest.raises(ModelError, match="holds another model"):
        other.save(saved)
    assert relations(saved) == tuple(VERBS[:3])
    other.save(saved, overwrite=True)
    assert relations(saved) == ("saw", "led")
    undo(saved)
    assert relations(saved) == tuple(VERBS[:3])


@pytest.mark.parametrize("name", ["notes.txt", "model.json"])
def test_a_folder_that_is_not_a_model_is_never_replaced(model, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ModelError, match="not a continual-re model"):
        model.save(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


@pytest.mark.parametrize(
    "pattern, damage",
    [
        ("*.safetensors", lambda path: path.unlink()),
        ("*.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\x7f")),
        ("model.json", lambda path: path.write_text(path.read_text()[:200])),
        ("model.json", lambda path: path.write_text(path.read_text().replace("sued", "used"))),
    ],
)
def test_a_damaged_model_is_refused_by_name(saved, pattern, damage):
    damage(next(saved.glob(pattern)))
    with pytest.raises(ModelError, match="damaged") as refusal:
        RelationExtractor.load(saved)
    assert str(saved) in str(refusal.value)


def test_a_newer_format_is_refused(saved):
    manifest, newer = saved / "model.json", FORMAT_VERSION + 1
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": newer}))
    with pytest.raises(ModelError, match=f"format version {newer}"):
        RelationExtractor.load(saved)


def test_the_encoder_may_move_but_not_change(saved, tiny, tmp_path):
    moved = shutil.copytree(tiny, tmp_path / "moved")
    assert RelationExtractor.load(saved, encoder=moved).relations == tuple(VERBS[:3])
    with pytest.raises(EncoderError, match="is not the one"):
        RelationExtractor.load(saved, encoder=save_encoder(tmp_path / "other", seed=1))
