import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from continual_re.corpora import (
    BadRow,
    DataError,
    Document,
    Entity,
    Example,
    as_documents,
    as_examples,
    examples_or_errors,
    read_documents,
)

ROW = {"text": "Ann met Bo.", "head": "Ann", "tail": "Bo", "relation": "met"}
EXAMPLE = Example("Ann met Bo.", (0, 3), (8, 10), "met")


class Dataset(list):
    """As much of a Hugging Face dataset as is used: rows, and features with label names."""

    @property
    def features(self):
        return {"token": object(), "relation": SimpleNamespace(names=["no_relation", "met"])}


def test_examples_dicts_frames_and_paths_agree(write):
    path = write(ROW)
    for source in (
        [EXAMPLE],
        [ROW],
        [{**ROW, "head": (0, 3)}],
        pd.DataFrame([ROW]),
        path,
        str(path),
    ):
        assert list(as_examples(source)) == [EXAMPLE]


def test_rows_are_taken_only_as_they_are_needed():
    rows = iter([ROW, "untouched"])
    assert next(as_examples(rows)) == EXAMPLE
    assert next(rows) == "untouched"


def test_a_frames_gaps_arrays_and_dates_become_json():
    frame = pd.DataFrame(
        {
            "text": ["Ann left in 1999."] * 2,
            "head": [np.array([0, 3]), "Ann"],
            "tail": [1999.0, 1999.0],
            "relation": ["left", np.nan],
            "seen": pd.to_datetime(["2020-01-02", None]),
            "count": pd.array([1, None], dtype="Int64"),
        }
    )
    first, second = as_examples(frame, labelled=False)
    assert (first.head_text, first.tail_text, second.relation) == ("Ann", "1999", None)
    assert json.loads(json.dumps(first.fields))["seen"] == "2020-01-02 00:00:00"
    assert (first.fields["count"], second.fields["count"], second.fields["seen"]) == (1, None, None)


def test_a_label_that_pandas_swallowed_is_explained():
    frame = pd.read_csv(io.StringIO("text,head,tail,relation\na b,a,b,r\na b,b,a,NA\n"))
    with pytest.raises(DataError, match=r"row 2: .*keep_default_na=False"):
        list(as_examples(frame))


def test_a_datasets_labels_become_names_and_its_tacred_ends_are_exclusive():
    row = {"token": ["Ann", "met", "Bo"], "subj_start": 0, "subj_end": 1, "obj_start": 2}
    dataset = Dataset({**row, "obj_end": 3, "relation": label} for label in (1, 0, -1))
    assert [
        (e.head_text, e.tail_text, e.relation) for e in as_examples(dataset, labelled=False)
    ] == [
        ("Ann", "Bo", "met"),
        ("Ann", "Bo", "no_relation"),
        ("Ann", "Bo", None),
    ]


def test_an_unlabelled_example_cannot_be_learned_from():
    with pytest.raises(DataError, match="row 2: the row has no 'relation'"):
        list(as_examples([EXAMPLE, Example("a b", (0, 1), (2, 3))]))


@pytest.mark.parametrize("source", [ROW, EXAMPLE, None])
def test_a_single_row_must_be_put_in_a_list(source):
    with pytest.raises(DataError, match="put a single row in a list"):
        as_examples(source)


def test_a_bad_row_from_python_keeps_its_place():
    first, bad, last = examples_or_errors([ROW, "junk", EXAMPLE])
    assert first == last == EXAMPLE
    assert bad.error.startswith("row 2: a row must be an object")


def test_a_document_gives_its_pairs():
    document = Document(ROW["text"], [Entity(0, 3), Entity(8, 10)], [(0, 1, "met")])
    assert [example.relation for example in as_examples([document])] == ["met", "no_relation"]


def test_a_plain_text_is_one_document_as_it_was_saved(write):
    path = write("\ufeff{{Box}} text,head\r\n\r\nAnn met Bo.\r\n")
    expected = Document("{{Box}} text,head\r\n\r\nAnn met Bo.\r\n", id=str(path))
    assert list(read_documents(path)) == [expected]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", '{"id": "x", "text": "Hi, Bo."}\n{"text": 1}\n{"content": "Bye."}\n'),
        ("a.csv", 'id,text\nx,"Hi, Bo."\ny,Hi, Bo.\n,Bye.\n'),
    ],
)
def test_raw_texts_stream_past_a_bad_one_and_all_have_ids(write, name, content):
    first, bad, last = read_documents(write(content, name))
    assert (first, last.text, last.id) == (Document("Hi, Bo.", id="x"), "Bye.", last.origin)
    assert isinstance(bad, BadRow)


def test_documents_come_from_strings_dicts_and_documents():
    items = ["Ann met Bo.", {"text": "Ann met Bo.", "entities": ["Bo"]}, Document("Hi", id=7)]
    assert [(d.id, d.entities) for d in as_documents(items)] == [
        ("row 1", None),
        ("row 2", (Entity(8, 10),)),
        (7, None),
    ]
    assert [document.text for document in as_documents("rows.csv")] == ["rows.csv"]
