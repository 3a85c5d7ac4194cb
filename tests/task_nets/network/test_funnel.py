import copy

import pytest
import torch
from synthetic import VERBS, rows, same_tensors

from continual_re.task_nets import Action, SettingError, parse_actions


def teach(learner, state, actions=None):
    verbs = VERBS[2 * state.tasks : 2 * state.tasks + 2]
    prepared = learner.prepare(state, learner.featurizer.read(rows(verbs, 20)))
    return learner.learn(state, prepared, actions and parse_actions(actions), seed=0)


def build(state, actions):
    return state.network.funnel.built(parse_actions(actions), torch.Generator().manual_seed(0))


def weight(funnel, block, layer=0):
    return funnel.blocks[block].layers[layer].weight


@pytest.fixture(scope="module")
def first(learner):
    return teach(learner, learner.start())


@pytest.fixture(scope="module")
def second(learner, first):
    return teach(learner, first, "reload,add,reload")


def test_reload_starts_from_the_previous_weights_and_trains_them(first, second):
    built = build(first, "reload,reload,reload")
    assert same_tensors(built.state_dict(), first.network.funnel.state_dict())
    assert not weight(second.network.funnel, 0).equal(weight(built, 0))


def test_fuse_averages_each_layer_over_the_networks_that_had_it(learner, first, second):
    third = teach(learner, second, "reload,reload,reload")
    funnels = [each.network.funnel for each in (first, second, third)]
    built = build(third, "reload,fuse,reload")
    torch.testing.assert_close(weight(built, 1), sum(weight(f, 1) for f in funnels) / 3)
    torch.testing.assert_close(weight(built, 1, 1), sum(weight(f, 1, 1) for f in funnels[1:]) / 2)
    assert weight(built, 0).equal(weight(funnels[2], 0))


def test_add_appends_a_square_layer_that_trains(first, second):
    built = build(first, "reload,add,reload")
    assert [block.depth for block in built.blocks] == [1, 2, 1]
    assert weight(built, 1).equal(weight(first.network.funnel, 1))
    assert weight(built, 1, 1).shape == (24, 24)
    assert second.network.funnel.blocks[1].layers[1].bias.any()


def test_add_acts_as_reload_at_the_depth_limit(learner, second):
    deepest = teach(learner, second, "reload,add,reload")
    assert not deepest.network.funnel.masks()[1][Action.ADD]
    built = build(deepest, "reload,add,reload")
    assert same_tensors(built.state_dict(), deepest.network.funnel.state_dict())


def test_remove_drops_the_last_added_layer_and_never_the_first(second):
    built = build(second, "remove,remove,reload")
    assert [block.depth for block in built.blocks] == [1, 1, 1]
    inputs = torch.ones(1, 32)
    kept = second.network.funnel.blocks[1].layers[0]
    assert built.blocks[1](inputs).equal(torch.nn.functional.gelu(kept(inputs)))
    assert weight(built, 0).equal(weight(second.network.funnel, 0))


def test_reset_draws_new_uniform_weights_for_that_block_only(first):
    built, before = build(first, "reset,reload,reload"), first.network.funnel
    assert not (weight(built, 0) == weight(before, 0)).any()
    assert weight(built, 0).abs().max() <= (3 / 24) ** 0.5
    assert weight(built, 1).equal(weight(before, 1))


def test_protect_freezes_a_block_for_one_task(learner, first):
    protected = teach(learner, first, "reload,protect,reload")
    later = teach(learner, protected, "reload,reload,reload")
    assert weight(protected.network.funnel, 1).equal(weight(first.network.funnel, 1))
    assert not weight(protected.network.funnel, 0).equal(weight(first.network.funnel, 0))
    assert not weight(later.network.funnel, 1).equal(weight(first.network.funnel, 1))


def test_the_classifier_keeps_its_old_rows_and_gains_new_ones(first):
    old = first.network.classifier
    extended = old.extended(5)
    assert extended.weight.shape == (5, 16)
    assert extended.weight[:2].equal(old.weight)


def test_learning_leaves_the_previous_network_as_it_was(learner, first):
    before = copy.deepcopy(first.network)
    teach(learner, first, "reset,add,fuse")
    assert same_tensors(before.funnel.state_dict(), first.network.funnel.state_dict())
    assert same_tensors(before.classifier.state_dict(), first.network.classifier.state_dict())


@pytest.mark.parametrize("actions", ["reload,fuse", "reload,fuse,grow", [0, 1, 6], [0.5, 1, 2], 3])
def test_bad_actions_are_refused_with_the_choices(actions):
    with pytest.raises(SettingError, match="three of reload, fuse"):
        parse_actions(actions)
