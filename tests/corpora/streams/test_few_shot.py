import json

import pytest

from continual_re.corpora import DataError, fewrel_relations
from continual_re.corpora.streams.few_shot import (
    continual_few_shot,
    few_shot_episodes,
    read_relation_split,
    split_relations,
)

RELATIONS = [f"r{number}" for number in range(80)]


def test_the_seed_moves_the_validation_relations_and_never_the_test_ones():
    one, other = split_relations(RELATIONS, 0), split_relations(RELATIONS, 1)
    assert (len(one.base), len(one.novel_validation)) == (54, 10)
    assert one.novel_test == other.novel_test == RELATIONS[64:]
    assert one.novel_validation != other.novel_validation
    assert sorted([*one.base, *one.novel_validation]) == sorted(RELATIONS[:64])


def test_the_published_split_tests_on_the_same_relations(real_data):
    path = real_data("protocols/fewrel_incremental_few_shot.json")
    relations = list(fewrel_relations())
    published = read_relation_split(path, relations)
    assert set(published.novel_test) == set(split_relations(relations, 0).novel_test)


@pytest.mark.parametrize("test", [RELATIONS[:5], ["x"] * 5, RELATIONS[10:12], None])
def test_a_bad_split_is_refused(write, test):
    lists = {"base": RELATIONS[:5], "novel_validation": RELATIONS[5:10], "novel_test": test}
    with pytest.raises(DataError):
        read_relation_split(write(json.dumps(lists)), RELATIONS)


def test_an_episode_never_queries_its_support():
    for episode in few_shot_episodes((54, 100), (16, 12), shots=5, count=20, seed=0):
        assert len(set(episode.novel)) == 5
        assert [len(set(rows)) for rows in episode.base_queries] == [5] * 54
        for support, queries in zip(episode.support, episode.novel_queries, strict=True):
            assert len({*support, *queries}) == 10


def test_the_continual_protocol_has_one_large_task_then_five_rows_each():
    tasks = list(continual_few_shot(RELATIONS, run=0))
    assert [[len(rows) for rows in task.values()] for task in tasks] == [[100] * 10] + [
        [5] * 10
    ] * 7
    assert sorted(name for task in tasks for name in task) == sorted(RELATIONS)
    assert max(max(rows) for task in tasks for rows in task.values()) < 420
