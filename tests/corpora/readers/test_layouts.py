import json

import pytest

from continual_re.corpora import DataError, examples_or_errors, read_examples

TOKENS = ["Ann", "Lee", "saw", "New", "York", "."]
EXPECTED = [("Ann Lee saw New York .", "Ann Lee", "New York", "saw")]
FEWREL = {"tokens": TOKENS, "h": ["a. lee", "Q1", [[0, 1]]], "t": ["nyc", "Q2", [[3, 4], [0]]]}


def read(path, **options):
    return [(e.text, e.head_text, e.tail_text, e.relation) for e in read_examples(path, **options)]


def tacred(relation="saw", extra=0, tokens=TOKENS):
    spans = {"subj_start": 0, "subj_end": 1 + extra, "obj_start": 3, "obj_end": 4 + extra}
    return {"token": tokens, **spans, "relation": relation}


def opennre(head, tail):
    mentions = {"h": {"name": "ann lee", "pos": head}, "t": {"name": "New York", "pos": tail}}
    return {"token": TOKENS, **mentions, "relation": "saw"}


@pytest.mark.parametrize("indent", [None, 2])
def test_fewrel_follows_the_first_indices_whatever_the_name_says(write, indent):
    assert read(write(json.dumps({"saw": [FEWREL]}, indent=indent))) == EXPECTED


def test_fewrel_counts_whitespace_tokens_but_keeps_them_out_of_mentions(write):
    row = {"tokens": ["US", "\xa0", "75", " ", "Iowa"], "h": ["", "", [[0, 1, 2]]]}
    row["t"] = ["", "", [[3, 4]]]
    assert read(write({"P1": [row]}))[0][1:3] == ("US \xa0 75", "Iowa")


def test_unlabelled_fewrel_is_a_plain_list(write):
    assert read(write([FEWREL]), labelled=False) == [(*EXPECTED[0][:3], None)]


def test_tacred_ends_are_inclusive(write):
    assert read(write([tacred()])) == EXPECTED


def test_tacred_brackets_become_brackets(write):
    row = tacred(tokens=["Ann", "Lee", "-LRB-", "New", "York", "-RRB-"])
    assert read(write([row])) == [("Ann Lee ( New York )", "Ann Lee", "New York", "saw")]


def test_tacred_with_integer_labels_has_exclusive_ends(write):
    assert read(write(tacred(7, extra=1))) == [(*EXPECTED[0][:3], "7")]


def test_the_format_settles_which_tacred_edition_a_file_is(write):
    assert read(write(tacred(extra=1)), format="tacred-hf") == EXPECTED
    assert read(write(tacred(7)), format="tacred")[0][1:3] == ("Ann Lee", "New York")


@pytest.mark.parametrize("dump", [json.dumps, repr])
@pytest.mark.parametrize("spans", [([0, 2], [3, 5]), ([0, 1], [3, 4])])
def test_opennre_tokens_may_be_python_literals_and_have_inclusive_ends(write, dump, spans):
    assert read(write(dump(opennre(*spans)) + "\n")) == EXPECTED


def test_opennre_tokens_that_disagree_with_the_name_are_refused(write):
    with pytest.raises(DataError, match=r"line 1: the head is named 'ann lee'.*'Lee saw'"):
        read(write(opennre([1, 3], [3, 5])))


def test_opennre_text_counts_characters(write):
    mentions = {"h": {"name": "小明", "pos": [0, 2]}, "t": {"name": "北京", "pos": [4, 5]}}
    path = write({"text": "小明住在北京。", **mentions, "relation": "居住"})
    assert read(path) == [("小明住在北京。", "小明", "北京", "居住")]


def test_markers_may_put_the_tail_first(write):
    tokens = ["[E21]", "Rome", "[E22]", "saw", "[E11]", "Ann", "Lee", "[E12]"]
    expected = [("Rome saw Ann Lee", "Ann Lee", "Rome", "r")]
    assert read(write({"r": [{"tokens": tokens}]})) == expected


def test_markers_may_nest(write):
    tokens = ["[E11]", "Bank", "of", "[E21]", "York", "[E22]", "[E12]", "shut"]
    expected = [("Bank of York shut", "Bank of York", "York", "r")]
    assert read(write({"r": [{"tokens": tokens}]})) == expected


def test_a_missing_marker_is_named(write):
    with pytest.raises(DataError, match=r"row 1: the text must have \[E22\] once"):
        read(write([{"tokens": ["[E11]", "a", "[E12]", "[E21]", "b"], "relation": "r"}]))


def test_semeval_survives_crlf_inner_quotes_and_glued_tags(write):
    path = write(
        '1\t"The "big" <e1>jar</e1> of <e2>jam</e2>."\r\nHolds(e1,e2)\r\nComment: "odd\r\n\r\n'
        '2\t"A <e1>cat</e1> ate the<e2>fish</e2>"\r\nOther\r\nComment:\r\n\r\n'
    )
    assert read(path) == [
        ('The "big" jar of jam.', "jar", "jam", "Holds(e1,e2)"),
        ("A cat ate the fish", "cat", "fish", "Other"),
    ]


def test_the_semeval_test_file_has_no_labels(write):
    path = write('8\t"<e1>a</e1> <e2>b</e2>"\n9\t"<e2>c</e2> <e1>d</e1>"\n')
    assert read(path, labelled=False) == [("a b", "a", "b", None), ("c d", "d", "c", None)]
    with pytest.raises(DataError, match="line 1: the row has no 'relation'"):
        read(path)


def test_a_broken_semeval_sentence_is_not_taken_for_a_label(write):
    with pytest.raises(DataError, match="line 2: expected a number and a sentence"):
        read(write('8\t"<e1>a</e1> <e2>b</e2>"\n9\t"<e1>c</e1> <e2\n'), labelled=False)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("fewrel_official_excerpt.json", 180),
        ("tacred_ldc_sample.json", 20),
        ("opennre_tokens.txt", 200),
        ("opennre_text_chinese.jsonl", 200),
        ("semeval2010_task8_train.txt", 8000),
    ],
)
def test_real_files_are_read_with_the_spans_that_their_rows_give(real_data, name, count):
    examples = list(read_examples(real_data(f"formats/{name}")))
    assert len(examples) == count
    for example in examples:
        assert [example.head_text.split(), example.tail_text.split()] == [
            mention.split() for mention in stated_mentions(example.fields)
        ]


def stated_mentions(row):
    if "subj_start" in row:
        spans = [(row[f"{role}_start"], row[f"{role}_end"] + 1) for role in ("subj", "obj")]
        return [" ".join(row["token"][start:end]) for start, end in spans]
    if "tokens" in row:
        return [" ".join(row["tokens"][i] for i in row[key][2][0]) for key in "ht"]
    if "h" in row:
        return [row[key]["name"] for key in "ht"]
    return [row["text"].split(f"<e{n}>")[1].split(f"</e{n}>")[0] for n in (1, 2)]


def test_a_broken_semeval_sentence_costs_only_itself(write):
    good = '8\t"<e1>a</e1> <e2>b</e2>"\nr\n'
    first, bad, last = examples_or_errors(write(f'{good}9\t"<e1>c\nOther\nComment:\n{good}'))
    assert (first.relation, last.relation, bad.fields) == ("r", "r", {})


def test_tacred_without_integer_labels_is_told_by_its_rows_or_asks_for_the_format(write):
    exclusive = tacred(extra=1)
    proof = exclusive | {"token": TOKENS[:5]}
    assert read(write([exclusive, proof]))[0] == EXPECTED[0]
    inclusive = [tacred(None), tacred(None) | {"subj_end": 0}]
    assert read(write(inclusive), labelled=False)[0][1] == "Ann Lee"
    for rows in ([tacred(None)], [exclusive] * 20):
        with pytest.raises(DataError, match="--format tacred or --format tacred-hf"):
            read(write(rows), labelled=False)


def test_a_wrapping_key_is_no_label_for_tagged_rows(write):
    row = {"sentence": "<e1>a</e1> <e2>b</e2>"}
    rows = read(write({"data": [row | {"label": "r"}, row]}), labelled=False)
    assert [relation for *_, relation in rows] == ["r", None]


def test_spans_beside_names_are_honoured(write):
    row = {"text": "b . a b", "head": "a", "tail": "b", "head_span": [4, 5], "tail_span": [0, 1]}
    assert [example.tail for example in read_examples(write(row), labelled=False)] == [(0, 1)]


def test_types_are_read_from_every_layout_that_has_them(write):
    mentions = {"h": {"pos": [0, 2], "type": "PER"}, "t": {"pos": [3, 5], "type": "LOC"}}
    rows = [tacred() | {"subj_type": "PER", "obj_type": "LOC"}, opennre(0, 0) | mentions]
    assert [(e.head_type, e.tail_type) for e in read_examples(write(rows))] == [("PER", "LOC")] * 2
