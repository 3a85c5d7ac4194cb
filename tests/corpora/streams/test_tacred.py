import json

import pytest

from continual_re.corpora import DataError, by_relation, load_tacred


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_DATA", str(tmp_path))


def test_the_five_published_task_orders_are_reproduced(real_data):
    real_data("tacred")
    orders = json.loads(real_data("protocols/tacred_task_orders.json").read_text())
    assert [[list(t.relations) for t in load_tacred(run).tasks] for run in range(5)] == orders


def test_the_published_sizes_are_reproduced(real_data):
    real_data("tacred")
    tasks = load_tacred().tasks
    assert sum(len(task.test) for task in tasks) == 1259
    assert sum(len(task.train + task.validation) for task in tasks) == 7391


def test_the_ldc_files_are_pooled_capped_and_cleared_of_two_relations(own_folder, write):
    sizes = {"no_relation": 9, "per:country_of_death": 9, "big": 500, "small": 24}
    sizes |= {f"r{number}": 5 for number in range(38)}
    spans = {"subj_start": 0, "subj_end": 0, "obj_start": 1, "obj_end": 1}
    rows = [
        {"token": ["a", str(i)], **spans, "relation": relation}
        for relation, size in sizes.items()
        for i in range(size)
    ]
    for index, name in enumerate(("train", "dev", "test")):
        write(rows[index::3], f"tacred/{name}.json")
    stream = load_tacred()
    splits = [
        by_relation(row for task in stream.tasks for row in getattr(task, name))
        for name in ("train", "validation", "test")
    ]
    assert [len(task.relations) for task in stream.tasks] == [4] * 10
    assert [len(split["big"]) for split in splits] == [272, 48, 41]
    assert [len(split["small"]) for split in splits] == [17, 3, 4]
    assert stream.validation_from_train


def test_without_the_corpus_the_error_says_what_to_put_where(own_folder):
    with pytest.raises(DataError, match=r"CONTINUAL_RE_DATA.*tacred/.*train.json"):
        load_tacred()


def test_another_corpus_is_not_taken_for_tacred(own_folder, write):
    row = {"tokens": ["[E11]", "a", "[E12]", "[E21]", "b", "[E22]"]}
    write({"r": [row]}, "tacred/data_with_marker.json")
    with pytest.raises(DataError, match=r"TACRED has 40 relations .* have 1$"):
        load_tacred()
