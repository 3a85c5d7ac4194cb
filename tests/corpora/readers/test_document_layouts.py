from collections import Counter

import pytest

from continual_re.corpora import DataError, as_examples, read_documents, read_examples

TEXT = "Ann Lee saw Rome ."
TOKENS = TEXT.split()
ANN, ROME = {"start": 0, "end": 7, "label": "per"}, {"start": 12, "end": 16, "label": "loc"}
SAW = ("Ann Lee", "per", "Rome", "loc", "saw")
BACK = ("Rome", "loc", "Ann Lee", "per")
EXPECTED = [SAW, (*BACK, "no_relation")]


def region(name, entity, **more):
    value = {"start": entity["start"], "end": entity["end"], "labels": [entity["label"]]}
    value["text"] = TEXT[entity["start"] : entity["end"]]
    return {"id": name, "type": "labels", "to_name": "text", "value": value | more}


def annotation(labels=("saw",), regions=None, **link):
    relation = {"type": "relation", "from_id": "a", "to_id": "r", "labels": list(labels)} | link
    return {"result": [relation, *(regions or [region("a", ANN), region("r", ROME)])]}


def task(*annotations, data=None):
    return {"id": 3, "annotations": list(annotations), "data": data or {"text": TEXT}}


def prodigy(*labels, answer="accept"):
    links = [{"head_span": ANN, "child_span": ROME, "label": label} for label in labels]
    return {"text": TEXT, "spans": [ANN | {"type": "span"}], "relations": links, "answer": answer}


def ours(head=0, tail=1):
    link = {"head": head, "tail": tail, "relation": "saw"}
    return {"text": TEXT, "entities": [ANN | {"id": "a"}, ROME], "relations": [link]}


SPERT = {
    "tokens": TOKENS,
    "entities": [{"type": "per", "start": 0, "end": 2}, {"type": "loc", "start": 3, "end": 4}],
    "relations": [{"type": "saw", "head": 0, "tail": 1}],
}
LAYOUTS = {
    "ours": ours(),
    "ours by id": ours("a"),
    "spert": SPERT,
    "spert with a text": SPERT | {"text": "Ann Lee saw Rome."},
    "dygie": {
        "sentences": [["Hi", "there"], TOKENS],
        "ner": [[], [[2, 3, "per"], [5, 5, "loc"]]],
        "relations": [[], [[2, 3, 5, 5, "saw"]]],
    },
    "prodigy": prodigy("saw"),
    "label studio": task(annotation()),
    "left": task(annotation(from_id="r", to_id="a", direction="left")),
    "another field": task(annotation(), data={"abstract": TEXT, "year": 2001}),
    "paragraphs": task(
        annotation(
            regions=[
                region(name, e, start="1", end="1", startOffset=e["start"], endOffset=e["end"])
                for name, e in (("a", ANN), ("r", ROME))
            ]
        ),
        data={"dialogue": [{"text": "Hi"}, {"text": TEXT}]},
    ),
}


def pairs(rows, **options):
    examples = list(as_examples(rows, **options))
    assert {example.text for example in examples} == {TEXT}
    return [(e.head_text, e.head_type, e.tail_text, e.tail_type, e.relation) for e in examples]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_pairs_from_a_dict_a_line_and_an_array(write, layout):
    row = LAYOUTS[layout]
    assert pairs([row]) == pairs(write(row)) == pairs(write([row])) == EXPECTED


def test_prodigy_keeps_every_label_and_counts_what_was_not_accepted():
    skipped = Counter()
    rows = [prodigy("saw", "No-rel"), prodigy("x", answer="reject"), prodigy("x", answer="ignore")]
    assert [pair[-1] for pair in pairs(rows, skipped=skipped)] == ["saw", "No-rel", "no_relation"]
    assert skipped == {"documents without an accepted annotation": 2}


def test_label_studio_reads_both_ways_and_several_labels():
    found = pairs([task(annotation(["saw", "met"], direction="bi"))])
    assert found == [SAW, (*SAW[:4], "met"), (*BACK, "saw"), (*BACK, "met")]


def test_a_relation_without_a_label_is_counted_and_is_no_negative():
    skipped = Counter()
    assert pairs([task(annotation([]))], skipped=skipped) == EXPECTED[1:]
    assert skipped == {"relations without a label": 1}


@pytest.mark.parametrize("wins", [{"updated_at": "2025"}, {"ground_truth": True}])
def test_of_several_annotations_one_counts_and_the_rest_are_counted(wins):
    cancelled = annotation(["x"]) | {"was_cancelled": True, "updated_at": "2026"}
    rows = [
        task(annotation() | wins, annotation(["y"]) | {"updated_at": "2024"}, cancelled),
        task(),
    ]
    skipped = Counter()
    assert pairs(rows, skipped=skipped) == EXPECTED
    assert list(skipped.values()) == [1, 1, 1]


def test_label_studio_offsets_in_utf_16_and_a_deleted_region():
    regions = [region("a", ANN, start=3, end=10), region("b", ROME, start=15, end=19)]
    skipped = Counter()
    row = task(annotation(regions=regions), data={"text": f"😀 {TEXT} Ann Lee saw Rome"})
    assert next(as_examples([row], skipped=skipped)).head == (2, 9)
    assert skipped == {"relations to a missing entity": 1}


def test_columns_name_the_text_of_a_task():
    row = task(annotation(), data={"title": "Hi", "abstract": TEXT})
    with pytest.raises(DataError, match="--columns"):
        pairs([row])
    assert pairs([row], columns={"text": "abstract"}) == EXPECTED


def test_tokenised_sentences_are_not_split_again():
    row = SPERT | {"tokens": ["Ann", "left", ".", "Rome", "fell"], "relations": []}
    assert {example.text for example in as_examples([row])} == {"Ann left . Rome fell"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (ours(tail=2), "joins entities 0 and 2, but the document has 2"),
        (ours() | {"relations": None}, "the document has no 'relations'"),
        (ours() | {"relations": [{"head": 0, "tail": 1}]}, "has no 'relation'"),
        (ours() | {"entities": [[0, 6], [12, 15]]}, "cuts a word.*include the end"),
        (task(), "has no rows .passed over documents without an accepted annotation: 1"),
    ],
)
def test_a_bad_document_is_refused_with_the_cause(write, row, cause):
    with pytest.raises(DataError, match=cause):
        list(read_examples(write(row)))


@pytest.mark.parametrize(
    ("name", "annotated"),
    [
        ("formats/label_studio_export.json", 116),
        ("formats/prodigy_relations.jsonl", 32),
        ("formats/brat", 9),
        ("conll04/test.json", 422),
    ],
)
def test_real_files_lose_no_annotated_relation(real_data, name, annotated):
    assert sum(len(d.relations) for d in read_documents(real_data(name))) == annotated
    assert sum(not example.implied for example in read_examples(real_data(name))) == annotated


def test_prodigy_spans_that_no_longer_hold_their_text_are_refused():
    spans = [{"start": 0, "end": 3, "text": "Ada"}]
    with pytest.raises(DataError, match="has changed since"):
        pairs([{"text": "<b>Ada</b> met Bo", "spans": spans, "relations": [], "answer": "accept"}])
