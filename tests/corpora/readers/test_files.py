import gzip
import io
import json
import os
import sys
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from continual_re.corpora import (
    FORMATS,
    BadRow,
    DataError,
    Example,
    examples_or_errors,
    read_documents,
    read_examples,
)
from continual_re.corpora.readers.opening import MAX_LINE_CHARACTERS

ROW = {"text": "Zoë met Al.", "head": "Zoë", "tail": [8, 10], "relation": "met"}
LINE = json.dumps(ROW) + "\n"
EXAMPLE = Example("Zoë met Al.", (0, 3), (8, 10), "met")

SAVED = {
    "lines": LINE * 2,
    "windows lines": "\ufeff" + (LINE + "\n" + LINE).replace("\n", "\r\n"),
    "joined files": ("\ufeff" + LINE) * 2,
    "key case": (LINE * 2).replace('"text"', '"Text"'),
    "array": "\ufeff" + json.dumps([ROW, ROW]),
    "indented array": json.dumps([ROW, ROW], indent=2),
    "indented objects": json.dumps(ROW, indent=2) * 2,
    "wrapped array": json.dumps({"data": [ROW, ROW]}),
    "wrapped after a header": json.dumps({"info": {"v": 1}, "data": [ROW, ROW]}, indent=1),
    "gzip": gzip.compress((LINE * 2).encode()),
    "a list of objects first": (json.dumps({"entities": [{"id": 1}], **ROW}) + "\n") * 2,
}


@pytest.mark.parametrize("form", SAVED)
def test_json_reads_the_same_however_it_was_saved(write, form):
    assert list(read_examples(write(SAVED[form], "misnamed.csv"))) == [EXAMPLE] * 2


@pytest.mark.parametrize("label", ["NA", "None", "007", "null", "1.0"])
def test_labels_stay_the_strings_they_are(write, label):
    for content in ({**ROW, "relation": label}, f"text,head,tail,relation\na b,a,b,{label}"):
        assert [example.relation for example in read_examples(write(content))] == [label]


def test_a_wrapping_key_is_not_a_label_for_our_rows(write):
    path = write({"data": [{"text": "a b", "head": "a", "tail": "b"}]})
    assert [example.relation for example in read_examples(path, labelled=False)] == [None]


@pytest.mark.parametrize("wrap", [dict, lambda row: [row]], ids=["lines", "array"])
def test_the_row_is_kept_as_given_and_can_be_written_as_json(write, wrap):
    row = {**ROW, "Meta": {"weight": 0.5, "id": 10**20, "tags": [None, True]}}
    [example] = read_examples(write(wrap(row)))
    assert json.loads(json.dumps(example.fields)) == row


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINE + "\n" + LINE[:20], "rows.txt, line 3: this is not valid JSON"),
        (LINE + "[1, 2]", "line 2: a row must be an object"),
        (json.dumps([ROW, ROW])[:-20], "rows.txt, row 2: this is not valid JSON"),
        ([ROW, {**ROW, "relation": None}], "row 2: the row has no 'relation'"),
        ({"text": "a b", "head": "a"}, "line 1: the row has no 'tail'"),
        ({**ROW, "relation": ["a", "b"]}, "the relation must be a string"),
        ({**ROW, "text": "Zoë met Al \ud83d"}, "lone surrogate"),
        ({**ROW, "text": "Zoë met Al" * 10_001}, "the limit is 100,000"),
        (LINE.encode("utf-16"), "is not UTF-8"),
        (LINE.encode("utf-16-le"), "is not UTF-8"),
        (gzip.compress(LINE.encode())[:-9], "cannot read"),
        ({"train": [ROW], "test": [ROW]}, "holds the splits test and train"),
        ("text,head,tail\nZoë,a,b".encode("cp1252"), "is not UTF-8.*--encoding"),
        ("\n", "has no rows"),
        ("// exported\n" + LINE, "begins with '// exported'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_gives_the_file_the_row_and_the_cause(write, content, cause):
    with pytest.raises(DataError, match=cause):
        list(read_examples(write(content)))


def test_a_missing_file_a_folder_and_an_unknown_format_are_data_errors(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(DataError, match="cannot read"):
            list(read_examples(path))
    with pytest.raises(DataError, match="choose from jsonl"):
        read_examples(tmp_path, format="xml")


def test_an_empty_file_gives_nothing_to_predict(write):
    assert list(read_examples(write(""), labelled=False)) == []


def test_code_in_a_line_is_never_run(write, tmp_path):
    target = tmp_path / "made"
    with pytest.raises(DataError, match="not valid JSON"):
        list(read_examples(write(f"{{'text': open({str(target)!r}, 'w')}}")))
    assert not target.exists()


@pytest.mark.parametrize("form", ["lines", "array", "csv"])
def test_memory_does_not_grow_with_the_file(write, form):
    row = {**ROW, "note": "x" * 20_000}

    def peak(count):
        path = write(
            {
                "lines": (json.dumps(row) + "\n") * count,
                "array": [row] * count,
                "csv": "text,head,tail,relation,note\n" + f"a b,a,b,r,{row['note']}\n" * count,
            }[form]
        )
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_examples(path)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < peak(100) + 5 * len(row["note"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_another_encoding_is_read_when_it_is_named(write, encoding):
    path = write(json.dumps(ROW, ensure_ascii=False).encode(encoding))
    assert list(read_examples(path, encoding=encoding)) == [EXAMPLE]
    with pytest.raises(DataError, match="'excel' is no text encoding"):
        list(read_examples(path, encoding="excel"))


def test_a_pipes_first_row_comes_before_the_second_is_written(monkeypatch):
    source, sink = os.pipe()
    # A read that would wait then finds nothing, so the test fails instead of hanging.
    os.set_blocking(source, False)
    with open(source) as stdin, open(sink, "w") as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        examples = read_examples("-")
        for _ in range(2):
            print(LINE, end="", file=writer, flush=True)
            assert next(examples) == EXAMPLE
        examples.close()
        assert not stdin.closed


def test_errors_name_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "a"}')))
    with pytest.raises(DataError, match="standard input, line 1"):
        list(read_examples("-"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", '{"text": "a b %s", "head": "a", "tail": "b"}\n'),
        ("text,head,tail\n", '"a b %s\nc",a,b\n'),
        ("", '1\t"<e1>a</e1> <e2>b</e2> %s"\nOther\n'),
    ],
    ids=["jsonl", "csv", "semeval"],
)
def test_a_byte_of_another_encoding_costs_only_its_row(write, header, row):
    bad, good = examples_or_errors(write((header + row % "é" + row % "e").encode("cp1252")))
    assert "--encoding" in bad.error
    assert good.tail_text == "b"


def test_a_bad_line_costs_only_itself(write):
    missing = {**ROW, "head": "Cy"}
    path = write(LINE[:20] + "\n" + LINE + json.dumps(missing) + "\n" + LINE)
    broken, first, absent, second = examples_or_errors(path)
    assert (broken.fields, first, absent.fields, second) == ({}, EXAMPLE, missing, EXAMPLE)
    assert absent.error == f"{path}, line 3: the head 'Cy' is not in the text"


@pytest.mark.parametrize(
    "start", [LINE.strip() + ",", "", '[{"text": "'], ids=["jsonl", "csv", "json"]
)
def test_an_overlong_line_is_refused_in_bounded_memory(write, start):
    path = write(gzip.compress(start.encode() + b"x" * (4 * MAX_LINE_CHARACTERS), 1))
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="over the limit of 8,000,000 characters"):
            list(read_examples(path))
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_LINE_CHARACTERS
    finally:
        tracemalloc.stop()


def test_a_number_too_long_for_python_is_refused_every_time(write):
    path = write(f'[{LINE[:-2]}, "extra": {"9" * 5000}}}]')
    for _ in range(9):
        with pytest.raises(DataError, match="over the limit of 4,300 digits"):
            list(read_examples(path))


TOKENS = ["a", "b", "c"]
ROWS = [
    ROW,
    {"text": "a b", "head": "a", "head_start": 0, "head_end": 1, "tail": {"start": 2, "end": 3}},
    {"tokens": TOKENS, "h": ["a", "Q", [[0]]], "t": ["c", "Q", [[2]]], "relation": "r"},
    {"token": TOKENS, "subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2},
    {"token": TOKENS, "h": {"name": "a", "pos": [0, 1]}, "t": {"pos": [2, 3]}},
    {"text": "a b", "h": {"name": "a", "pos": [0, 1]}, "t": {"name": "b"}},
    {"tokens": ["[E11]", "a", "[E12]", "[E21]", "b", "[E22]"]},
    {
        "text": "a b",
        "entities": ["a", {"start": 2, "end": 3}],
        "relations": [{"head": 0, "tail": 1, "relation": "r"}],
    },
    {"tokens": TOKENS, "entities": [{"start": 0, "end": 1}], "relations": []},
    {"sentences": [TOKENS], "ner": [[[0, 0, "x"]]], "relations": [[[0, 0, 2, 2, "r"]]]},
    {"text": "a b", "spans": [{"start": 0, "end": 1}], "relations": [], "answer": "accept"},
    {"data": {"text": "a b"}, "annotations": [{"result": [{"value": {"start": 0, "end": 1}}]}]},
]
FILES = [
    *(json.dumps(shape) for row in ROWS for shape in (row, [row], {"r": [row]})),
    repr(ROWS[4]),
    'text,head,tail,relation\n"a, b",a,"[3, 4]",r\n',
    '1\t"<e1>a</e1> <e2>b</e2>"\nOther\nComment:\n',
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 5) | st.floats() | st.text("ab 1", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "pos", "start", "end"]), inner)
    ),
    max_leaves=5,
)
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=HealthCheck,
)


def assert_read_or_refused(path, format):
    try:
        assert all(d.error if isinstance(d, BadRow) else d.origin for d in read_documents(path))
        examples = list(read_examples(path, format=format, labelled=False))
    except DataError as error:
        assert path.name in str(error)
    else:
        assert all(e.head_text.strip() and json.dumps(e.fields, allow_nan=False) for e in examples)


@seeded
@given(
    content=st.sampled_from(FILES),
    at=st.integers(0, 120),
    removed=st.sampled_from([0, 1, 5, 200]),
    inserted=st.binary(max_size=2) | st.text('"{}[],:\\\n\r\0-e9', max_size=3).map(str.encode),
    format=st.none() | st.sampled_from(FORMATS),
)
def test_damaged_bytes_raise_only_our_error(write, content, at, removed, inserted, format):
    data = content.encode()
    assert_read_or_refused(write(data[:at] + inserted + data[at + removed :]), format)


@seeded
@given(row=st.sampled_from(ROWS), value=VALUES, data=st.data())
def test_a_value_of_any_type_raises_only_our_error(write, row, value, data):
    key = data.draw(st.sampled_from([*row, "relation"]))
    assert_read_or_refused(write({**row, key: value}), None)


@pytest.mark.parametrize(
    "value",
    [
        "[" * 5000 + "]" * 5000,
        "9" * 5000,
        "1e" + "9" * 30,
        "1e999",
        '"\\ud83d"',
        '"\\udc00"',
        "NaN",
    ],
    ids=lambda value: value[:8],
)
@pytest.mark.parametrize("shape", ["%s", "[%s]"])
def test_extreme_json_values_raise_only_our_error(write, shape, value):
    assert_read_or_refused(write(shape % (LINE[:-2] + f', "extra": {value}}}')), None)
