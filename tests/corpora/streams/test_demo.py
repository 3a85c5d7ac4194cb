import dataclasses

import pytest

from continual_re.corpora import DataError, by_relation, load_demo


def test_the_demo_has_four_tasks_of_four_relations_and_no_repeated_sentence():
    tasks = load_demo().tasks
    assert len({relation for task in tasks for relation in task.relations}) == 16
    for task in tasks:
        for rows, size in ((task.train, 16), (task.validation, 7), (task.test, 7)):
            assert [row.relation for row in rows] == [
                r for r in task.relations for _ in range(size)
            ]
    assert len({row.text for t in tasks for row in t.train + t.validation + t.test}) == 480


def test_a_run_reorders_the_tasks_and_nothing_else():
    streams = [load_demo(run) for run in range(5)]
    assert len({stream.fingerprint for stream in streams}) == 5
    assert all(set(stream.tasks) == set(streams[0].tasks) for stream in streams)


def test_another_split_holds_out_other_rows():
    one, other = (by_relation(load_demo(split=split).tasks[0].test) for split in (0, 1))
    assert one.keys() == other.keys()
    assert one != other


def test_the_fingerprint_notices_a_row_changing_split():
    stream = load_demo()
    task = stream.tasks[0]
    moved = dataclasses.replace(task, validation=(), test=task.validation + task.test)
    changed = dataclasses.replace(stream, tasks=(moved, *stream.tasks[1:]))
    assert load_demo().fingerprint == stream.fingerprint != changed.fingerprint


def test_a_negative_run_is_refused():
    with pytest.raises(DataError, match="run must be 0 or more, not -1"):
        load_demo(-1)
