import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import FAST, PAPER, REPLAY, TUNED, VERBS, rows
from torch.utils.flop_counter import FlopCounterMode

from continual_re.corpora import by_relation
from continual_re.task_nets import (
    Action,
    Learner,
    SettingError,
    TrainingError,
    get_recipe,
    observation_of,
    parse_actions,
)
from continual_re.task_nets.models.serialization import pack, unpack
from continual_re.task_nets.network.task_network import TaskNetwork
from continual_re.task_nets.strategies.exemplar_replay.augmentation import augmented
from continual_re.task_nets.strategies.exemplar_replay.strategy import typical
from continual_re.task_nets.strategies.statistics.densities import Densities


def learner_for(encoder, recipe, **changes):
    return Learner.of(encoder, replace(recipe, **changes), torch.device("cpu"), cache=None)


def teach(learner, state, verbs, actions=None, count=20):
    prepared = learner.prepare(state, learner.featurizer.read(rows(verbs, count)))
    return learner.learn(state, prepared, actions, seed=0)


@pytest.mark.parametrize(
    "recipe",
    [FAST, REPLAY, TUNED, replace(PAPER, epochs=6, replay_epochs=30, exemplars=10)],
    ids=["fast", "replay", "tuned", "paper"],
)
def test_earlier_relations_survive_later_tasks(encoder, recipe):
    learner = learner_for(encoder, recipe)
    state = learner.start()
    for task in range(3):
        state = teach(learner, state, VERBS[2 * task : 2 * task + 2], count=60)
    assert state.count_right(learner.featurizer.read(rows(VERBS[:2], 50, seed=1))) >= 80


@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.sampled_from(Action)] * 3), min_size=1, max_size=4))
def test_any_actions_leave_a_network_that_trains_and_is_stored_whole(learner, sequence):
    state = teach(learner, learner.start(), VERBS[:2])
    for task, actions in enumerate(sequence, start=1):
        state = teach(learner, state, VERBS[2 * task : 2 * task + 2], actions)
    probe, restored = (
        learner.featurizer.read(rows(VERBS[:2], 5)),
        unpack(learner, *pack(learner, state)),
    )
    assert state.network.scores(probe.inputs).isfinite().all()
    assert restored.network.scores(probe.inputs).equal(state.network.scores(probe.inputs))


@pytest.mark.parametrize(
    "recipe", [REPLAY, replace(REPLAY, trainable_layers=2)], ids=["frozen", "tuned"]
)
def test_each_action_changes_the_scores(encoder, recipe):
    learner = learner_for(encoder, recipe)
    state = teach(learner, learner.start(), VERBS[:2])
    state = teach(learner, state, VERBS[2:4], (Action.ADD,) * 3)
    prepared, probe = (
        learner.prepare(state, learner.featurizer.read(rows(VERBS[4:6], 20))),
        rows(VERBS, 2),
    )
    networks = [learner.learn(state, prepared, (each,) * 3, seed=0).network for each in Action]
    scores = torch.stack(
        [each.scores(learner.featurizer.read(probe).inputs).flatten() for each in networks]
    )
    assert torch.pdist(scores, p=float("inf")).min() > 0.01


def test_without_the_teachers_share_the_funnel_alone_remembers(encoder):
    learner = learner_for(encoder, REPLAY, teacher_share=0, steps=100)
    state = learner.start()
    for task in range(3):
        state = teach(learner, state, VERBS[2 * task : 2 * task + 2], count=60)
    probe, network = learner.featurizer.read(rows(VERBS[:2], 50, seed=1)), state.network
    assert state.count_right(probe) >= 80
    blind = replace(
        network, memory=replace(network.memory, densities=Densities.empty(network.device))
    )
    assert blind.scores(probe.inputs).equal(network.scores(probe.inputs))


def test_a_replay_set_has_equally_many_rows_of_each_large_relation_and_soft_targets(learner):
    given = rows(VERBS[:1], 90) + rows(VERBS[1:2], 3) + rows(VERBS[2:3], 30)
    replay_set = learner.prepare(learner.start(), learner.featurizer.read(given)).work.replay_set
    targets = replay_set.targets.float()
    assert replay_set.labels.tolist() == [0, 2]
    assert targets.sum(dim=1).tolist() == pytest.approx([1] * len(targets), abs=0.01)
    assert targets.mean(dim=0).tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    assert (targets.amax(dim=1) < 0.9).float().mean() > 0.1


def test_similarities_are_mean_cosines_between_prototypes(encoder):
    learner = learner_for(encoder, PAPER)
    state = teach(learner, learner.start(), VERBS[:2])

    def prototype(examples):
        return state.network.embed(learner.featurizer.read(examples).inputs).mean(dim=0)

    known = [prototype(group) for group in by_relation(state.memory.examples).values()]
    expected = [
        np.mean([torch.cosine_similarity(prototype(rows([verb], 8)), old, dim=0) for old in known])
        for verb in VERBS[2:5]
    ]
    coming = learner.featurizer.read(rows(VERBS[2:5], 8))
    found = learner.similarities(state, coming.groups(), coming.inputs)
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("actions", ["reload,reload,reload", "protect,add,protect", [5, 5, 5]])
def test_the_macs_reported_are_what_training_does(learner, actions):
    state = teach(learner, learner.start(), VERBS[:2])
    prepared = learner.prepare(state, learner.featurizer.read(rows(VERBS[2:4], 20)))
    with FlopCounterMode(display=False) as counter:
        learned = learner.learn(state, prepared, parse_actions(actions), seed=0)
    counts = counter.get_flop_counts()["Global"]
    assert 2 * learned.macs == counts[torch.ops.aten.mm] + counts[torch.ops.aten.addmm]


def test_eight_similarities_are_observed_sorted():
    similarities = np.array([0.5, 0.1, 0.8, 0.3, 0.7, 0.2, 0.6, 0.4])
    assert observation_of(similarities) == pytest.approx(sorted(similarities))


def test_training_leaves_the_global_generator_alone(encoder):
    state = torch.get_rng_state()
    for recipe in (REPLAY, TUNED, PAPER):
        learner = learner_for(encoder, recipe)
        teach(learner, learner.start(), VERBS[:2])
    assert torch.get_rng_state().equal(state)


def test_the_memory_keeps_a_bounded_number_of_sentences(encoder):
    learner = learner_for(encoder, PAPER, augment=True)
    state = teach(learner, teach(learner, learner.start(), VERBS[:2]), VERBS[1:3], count=30)
    assert [e.relation for e in state.memory.examples] == [v for v in VERBS[:3] for _ in range(3)]


def test_typical_rows_come_one_from_each_cluster():
    points = torch.tensor([[0.0], [0.1], [0.2], [9.0], [9.1], [9.2]])
    assert sorted(typical(points, 2)) == [1, 4]


def test_augmentation_swaps_mentions_within_a_relation():
    examples = rows(["met", "saw"], 4)
    extra = augmented(examples, random.Random(0))
    assert len(extra) == 3 * len(examples)
    pairs = {(e.relation, e.head_text, e.tail_text) for e in examples}
    assert all((e.relation, e.head_text, e.tail_text) in pairs for e in extra)
    assert all(e.text.split()[1] == e.relation for e in extra)


def test_a_loss_that_turns_nan_is_reported(encoder):
    learner = learner_for(encoder, REPLAY, learning_rate=1e30)
    with pytest.raises(TrainingError, match="NaN"):
        teach(learner, learner.start(), VERBS[:2])


def test_running_out_of_memory_names_the_settings_to_lower(learner, monkeypatch):
    monkeypatch.setattr(TaskNetwork, "logits", lambda *_: torch.empty(2**50))
    with pytest.raises(TrainingError, match=r"Out of memory\. Lower batch_size"):
        teach(learner, learner.start(), VERBS[:2])


@pytest.mark.parametrize(
    "recipe, changes, message",
    [
        ("slow", {}, "not 'slow'"),
        ("search", {"steps": 0}, "steps must be .* not 0"),
        ("search", {"widths": (1, 2)}, "widths"),
        ("fast", {"stpes": 1}, "no setting 'stpes'"),
        ("search", {"real_share": 2}, "real_share must be 0 to 1"),
        ("fast", {"epochs": 3}, "fast has no setting 'epochs'. It has .* support"),
        ("fast", {"widths": (3, 2, 1)}, "no setting 'widths'"),
        ("fast", {"tuning_rows": 3}, "no setting 'tuning_rows'"),
        ("paper", {"steps": 3}, "paper has no setting 'steps'. It has .* epochs"),
        ("fast", {"strategy": "nearest-mean", "max_depth": 2}, "no setting 'max_depth'"),
        ("fast", {"strategy": "nowhere:Nothing"}, "Cannot import"),
        ("fast", {"strategy": "best"}, "one of .*feature-replay"),
        ("fast", {"memory": "all"}, "memory must be"),
        ("paper", {"trainable_layers": 5}, "has only 4 layers"),
    ],
)
def test_a_bad_setting_is_refused_with_its_value(encoder, recipe, changes, message):
    with pytest.raises(SettingError, match=message):
        learner_for(encoder, get_recipe(recipe, **changes))
