from collections import Counter

import pytest

from continual_re.corpora import BadRow, DataError, read_documents, read_examples

TEXT = "Ann.\nAnn sold North and South Wales to Bo.\n"
NOTES = """T1\tper 5 8\tAnn
T2\tloc 14 19;30 35\tNorth Wales
T3\tper 39 41\tBo
T4\tsale 9 13\tsold
E1\tsale:T4 Seller:T1
R1\towned Arg2:T2 Arg1:T1\t
R2\towns Owner:T3 Thing:T2
R3\tcaused Arg1:T1 Arg2:E1
*\tknows T1 T3
A1\tCertain E1
#1\tAnnotatorNotes T1\tsure
"""
WALES = "North and South Wales"
EXPECTED = [
    ("Ann", WALES, "owned"),
    ("Ann", "Bo", "knows"),
    (WALES, "Ann", "no_relation"),
    (WALES, "Bo", "no_relation"),
    ("Bo", "Ann", "knows"),
    ("Bo", WALES, "owns"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("given", ["a.ann", "a.txt", "."])
def test_either_file_or_their_folder_gives_the_pairs_and_counts_the_rest(write, given, end):
    write(TEXT.replace("\n", end), "a.txt")
    folder, skipped = write(NOTES.replace("\n", end), "a.ann").parent, Counter()
    examples = read_examples(folder / given, skipped=skipped)
    assert [(e.head_text, e.tail_text, e.relation) for e in examples] == EXPECTED
    assert skipped == {
        "brat events": 1,
        "brat attributes": 1,
        "brat notes": 1,
        "relations to an event or to a missing entity": 1,
    }


def test_in_a_folder_a_bad_document_costs_only_itself_and_a_bare_text_is_raw(write):
    write("T1\tper 0 2\tCy", "a.ann")
    write(TEXT, "a.txt")
    bad, raw = read_documents(write(TEXT, "b.txt").parent)
    assert isinstance(bad, BadRow)
    assert "a.ann, line 1: the entity 'Cy' is not in the text" in bad.error
    assert (raw.text, raw.entities) == (TEXT, None)


def test_annotations_without_their_text_are_refused(write):
    with pytest.raises(DataError, match=r"cannot read .*a\.txt"):
        list(read_examples(write(NOTES, "a.ann")))
