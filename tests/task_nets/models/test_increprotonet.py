import random

import pytest
import torch
from synthetic import VERBS, WORDS, rows

from continual_re.corpora import DataError
from continual_re.task_nets import (
    IncreProtoNet,
    ModelError,
    ProtoSettings,
    RelationExtractor,
    SettingError,
)
from continual_re.task_nets.encoders.inputs import TokenStates
from continual_re.task_nets.encoders.tokenization import Landmarks
from continual_re.task_nets.increprotonet.networks import (
    InstanceEncoder,
    MergedPrototypes,
    triplet_loss,
)
from continual_re.task_nets.increprotonet.token_layers import WordTokens
from continual_re.task_nets.increprotonet.training import train_meta

SETTINGS = ProtoSettings(
    filters=32, position_size=2, epochs=3, episodes=20, checkpoints=5, learning_rate=5e-3
)


@pytest.fixture
def vectors(tmp_path):
    chance = random.Random(0)
    lines = [" ".join([w, *(f"{chance.gauss():.3f}" for _ in range(16))]) for w in [*WORDS, "."]]
    (tmp_path / "vectors.txt").write_text("\n".join(lines) + "\n")
    return tmp_path / "vectors.txt"


def sentence(length, seed):
    tokens = torch.randn(length, 6, generator=torch.Generator().manual_seed(seed))
    return TokenStates(tokens, Landmarks(1, 2, 2, 3, 3, length - 1))


def instance_encoder():
    encoder = InstanceEncoder(width=6, filters=5, position_size=2)
    encoder.reset(torch.Generator().manual_seed(0))
    return encoder


@pytest.mark.parametrize("source", ["frozen", "trainable", "words"])
def test_it_trains_saves_loads_adds_and_predicts(tiny, vectors, tmp_path, source):
    options = {
        "frozen": {"encoder": tiny},
        "trainable": {"encoder": tiny, "trainable_layers": 1},
        "words": {"word_vectors": vectors},
    }[source]
    model = IncreProtoNet(settings=SETTINGS, device="cpu", **options)
    untrained = [weights.clone() for weights in model.tokens.parameters()]
    model.learn(rows(VERBS[:6], 40))
    assert bool(untrained) == (source != "frozen")
    assert not any(map(torch.equal, untrained, model.tokens.parameters(), strict=True))
    model.save(tmp_path / "model")
    vectors.unlink()

    loaded, probe = IncreProtoNet.load(tmp_path / "model", "cpu"), rows(VERBS[:6], 10, seed=1)
    assert loaded.predict(probe) == model.predict(probe)
    loaded.learn(rows(["helped"], 5))
    assert loaded.state.meta.kernel.equal(model.state.meta.kernel)
    assert loaded.evaluate(probe).accuracy >= 85
    assert loaded.evaluate(rows(["helped"], 30, seed=1)).accuracy >= 60
    loaded.forget("met")
    assert loaded.evaluate(rows(["hired", "helped"], 20, seed=1)).accuracy >= 70
    with pytest.raises(ModelError, match="increprotonet model"):
        RelationExtractor.load(tmp_path / "model")


def test_rows_added_in_two_batches_make_the_prototype_of_one(vectors):
    def prototypes(*batches):
        model = IncreProtoNet(word_vectors=vectors, settings=SETTINGS)
        for batch in (rows(VERBS[:2], 10), *batches):
            model.learn(batch)
        return model.state.prototypes

    more = rows(["saw", "met"], 6, seed=4)
    torch.testing.assert_close(
        prototypes(more[::2], more[1::2]), prototypes(more), atol=0.02, rtol=0
    )


def test_the_packed_convolution_never_reads_a_neighbouring_sentence():
    encoder, batch = instance_encoder(), [sentence(9, 0), sentence(4, 1), sentence(6, 2)]
    torch.testing.assert_close(encoder(batch), torch.cat([encoder([each]) for each in batch]))


def test_alignment_trusts_the_embedding_that_lies_nearer_its_prototypes():
    base_prototypes, novel_prototypes = torch.tensor([[0.0, 0.0]]), torch.tensor([[9.0, 9.0]])
    base, novel = torch.tensor([[0.0, 1.0], [4.0, 4.0]]), torch.tensor([[5.0, 5.0], [9.0, 8.0]])
    query = MergedPrototypes(base_prototypes, novel_prototypes, 5, align=True).merge(base, novel)
    torch.testing.assert_close(query, torch.stack([base[0], novel[1]]))
    unaligned = MergedPrototypes(base_prototypes, novel_prototypes, 5, align=False)
    assert unaligned.merge(base, novel).equal((base + novel) / 2)


def test_the_triplet_loss_is_the_margin_left_by_the_hardest_pair():
    queries, labels = torch.tensor([[1.0], [2.0], [2.5], [9.0]]), torch.tensor([0, 0, -1, -1])
    assert triplet_loss(queries, labels, torch.zeros(1, 1), margin=5) == 5 + 4 - 6.25


def test_phase_two_returns_the_checkpoint_that_validates_best():
    base, sentences = instance_encoder(), [sentence(5, seed) for seed in range(40)]
    seen, merits = [], iter([1, 3, 2, 0, 0])

    def validate(meta):
        seen.append(meta.kernel.clone())
        return next(merits)

    labels, generator = torch.arange(40) % 4, torch.Generator().manual_seed(0)
    meta = train_meta(base, sentences, base.embed(sentences), labels, SETTINGS, generator, validate)
    assert [meta.kernel.equal(kernel) for kernel in seen] == [False, True, False, False, False]


@pytest.mark.parametrize(
    "content", ["a 1 2\nb 3 4\n", "\ufeffa 1 2 \r\n\r\nb 3 4\r\n", "2 2\na\t1\t2\nb\t3\t4"]
)
def test_word_vectors_are_read_however_they_were_saved(tmp_path, content):
    (tmp_path / "v").write_bytes(content.encode())
    tokens = WordTokens.from_file(tmp_path / "v")
    assert (tokens.words[-2:], tokens.vectors[-2:].tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("content", [b"a 1 2\nb 3\n", b"a 1 2\nb x y\n", b"a 1 nan", b"", b"\xff"])
def test_bad_word_vectors_are_refused(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(DataError):
        WordTokens.from_file(tmp_path / "v")


def test_bad_settings_and_a_single_base_relation_are_refused(vectors):
    with pytest.raises(SettingError, match="filters must be a whole number from 1, not 0"):
        ProtoSettings(filters=0)
    with pytest.raises(DataError, match="two base relations"):
        IncreProtoNet(word_vectors=vectors).learn(rows(["met"], 20))
