import pytest

from continual_re.corpora import DataError, by_relation, load_files


def rows(relation, count, sentences=None):
    return [
        {"text": f"a b {sentences or relation} {i}", "head": "a", "tail": "b", "relation": relation}
        for i in range(count)
    ]


def relations(count, size=20):
    return [row for number in range(count) for row in rows(f"r{number}", size)]


def side(stream, name):
    return [row for task in stream.tasks for row in getattr(task, name)]


@pytest.mark.parametrize(
    ("count", "sizes"), [(1, [1]), (3, [3]), (5, [3, 2]), (8, [2] * 4), (30, [3] * 10)]
)
def test_one_file_is_dealt_into_at_most_ten_tasks_of_at_least_two_relations(write, count, sizes):
    stream = load_files(write(relations(count, size=2)))
    assert [len(task.relations) for task in stream.tasks] == sizes


def test_fifteen_percent_is_test_and_fifteen_validation_where_there_are_enough_rows(write):
    stream = load_files([write(rows("big", 100) + rows("small", 5))])
    assert [len(side(stream, name)) for name in ("train", "validation", "test")] == [75, 15, 15]
    assert stream.validation_from_train


def test_the_negative_class_is_spread_over_every_task(write):
    stream = load_files(write(relations(6) + rows("Other", 60)))
    for task in stream.tasks:
        assert len(task.relations) == 3
        assert [len(by_relation(part)["Other"]) for part in (task.train, task.test)] == [14, 3]


def test_a_run_reorders_relations_but_leaves_their_rows_alone(write):
    path = write(relations(8) + rows("NA", 40))
    one, other = load_files(path, run=0), load_files(path, run=1)
    assert one.tasks[0].relations != other.tasks[0].relations
    for name in ("train", "validation", "test"):
        assert by_relation(side(one, name)) == by_relation(side(other, name))
    assert set(side(one, "test")) != set(side(load_files(path, split=1), "test"))


def test_several_files_are_one_task_each_and_duplicates_count_once(write):
    first = write(rows("x", 5) * 2 + rows("y", 5), "first.json")
    second = write(rows("z", 5) + rows("x", 7), "second.json")
    tasks = load_files([first, second], run=3).tasks
    assert [(task.relations, len(task.train)) for task in tasks] == [
        (("x", "y"), 10),
        (("z", "x"), 7),
    ]


def test_a_sentence_is_in_one_split_even_across_files(write):
    x, y = (rows(name, 40, "shared") for name in ("x", "y"))
    y = [row | {"head": row["tail"], "tail": row["head"]} for row in y]
    stream = load_files([write(x, "x"), write(y, "y")])
    texts = [{row.text for row in side(stream, name)} for name in ("train", "validation", "test")]
    assert [len(group) for group in texts] == [28, 6, 6]
    assert len(set.union(*texts)) == 40


def test_a_later_file_leaves_earlier_tasks_alone(write):
    first = write(rows("x", 40), "first")
    later = write(rows("x", 90), "one"), write(rows("y", 30), "other")
    assert load_files([first, later[0]]).tasks[0] == load_files([first, later[1]]).tasks[0]


def test_a_relation_found_only_in_a_held_out_sentence_is_still_learned(write):
    first = write(rows("x", 40), "first")
    text = load_files(first).tasks[0].test[0].text
    second = write([{"text": text, "head": "b", "tail": "a", "relation": "y"}], "second")
    stream = load_files([first, second])
    assert stream.tasks[1].relations == ("y",)
    assert text not in {row.text for row in side(stream, "test")}


def test_a_file_that_adds_nothing_is_refused_by_name(write):
    with pytest.raises(DataError, match="copy has nothing to train on"):
        load_files([write(rows("x", 5), "first"), write(rows("x", 5), "copy")])


def test_spellings_are_one_relation_across_files(write):
    first = write(rows("born_in", 5) + rows("NA", 5), "first")
    second = write(rows("Born In", 5) + rows("no_relation", 5), "second")
    assert [task.relations for task in load_files([first, second]).tasks] == [("born_in", "NA")] * 2


def test_a_declared_negative_class_is_spread_and_named(write):
    path = write(relations(4) + rows("Zero", 20))
    stream = load_files(path, negative="zero")
    assert stream.negative == "Zero"
    assert all("no_relation" in task.relations for task in stream.tasks)
    with pytest.raises(DataError, match="no row has the negative class 'nought'"):
        load_files(path, negative="nought")


def test_a_later_files_label_for_a_pair_replaces_the_earlier_one(tmp_path):
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    files[0].write_text("text,head,tail,relation\nA met B,A,B,sued\nA sued C,A,C,sued\n")
    files[1].write_text("text,head,tail,relation\nA met B,A,B,met\n")
    learned = [[(row.text, row.relation) for row in t.train] for t in load_files(files).tasks]
    assert learned == [[("A sued C", "sued")], [("A met B", "met")]]
