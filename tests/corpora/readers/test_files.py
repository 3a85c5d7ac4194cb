import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from continual_re.corpora import FORMATS, DataError, Example, read_examples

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
        ("text,head,tail\nZoë,a,b".encode("cp1252"), "is not UTF-8"),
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

    assert peak(600) < 1.2 * peak(150)


TOKENS = ["a", "b", "c"]
ROWS = [
    ROW,
    {"text": "a b", "head": "a", "head_start": 0, "head_end": 1, "tail": {"start": 2, "end": 3}},
    {"tokens": TOKENS, "h": ["a", "Q", [[0]]], "t": ["c", "Q", [[2]]], "relation": "r"},
    {"token": TOKENS, "subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2},
    {"token": TOKENS, "h": {"name": "a", "pos": [0, 1]}, "t": {"pos": [2, 3]}},
    {"text": "a b", "h": {"name": "a", "pos": [0, 1]}, "t": {"name": "b"}},
    {"tokens": ["[E11]", "a", "[E12]", "[E21]", "b", "[E22]"]},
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
    max_examples=300,
    suppress_health_check=HealthCheck,
)


def assert_read_or_refused(path, format):
    try:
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
