import pytest

from continual_re.corpora import DataError, Example, read_examples

HEADER = "text,head,tail,relation\n"
ROWS = '"Zoë saw ""Rome"", twice.",Zoë,Rome,NA\nBo met Al.,Bo,Al,007\n'
EXPECTED = [
    Example('Zoë saw "Rome", twice.', (0, 3), (9, 13), "NA"),
    Example("Bo met Al.", (0, 2), (7, 9), "007"),
]


def separated(separator):
    return (HEADER + ROWS).replace(", ", "\0").replace(",", separator).replace("\0", ", ")


SAVED = {
    "clean": HEADER + ROWS,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after commas": separated(", "),
    "sep line": "sep=;\n" + separated(";"),
    "byte-order mark": "\ufeff" + HEADER + ROWS,
    "crlf": (HEADER + ROWS).replace("\n", "\r\n"),
    "cr": (HEADER + ROWS).replace("\n", "\r"),
    "header case and spacing": " Text ,HEAD, Tail,Relation \n" + ROWS,
    "title": '[Draft] "Our rows,,,\n\n' + HEADER + ROWS,
    "empty rows": HEADER + "\n,,,\n" + ROWS + " , ,,\n\n",
    "empty columns": (HEADER + ROWS).replace("\n", ",,\n"),
    "index column": "".join(f",{line}\n" for line in (HEADER + ROWS).splitlines()),
    "repeated header": HEADER + ROWS.replace("NA\n", "NA\n" + HEADER),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    examples = list(read_examples(write(SAVED[form])))
    assert examples == EXPECTED
    assert list(examples[0].fields) == ["text", "head", "tail", "relation"]


def test_other_columns_pass_through_as_strings(write):
    [example] = read_examples(write("Doc ID,text,head,tail\n01,a b,a,b\n"), labelled=False)
    assert example.fields == {"Doc ID": "01", "text": "a b", "head": "a", "tail": "b"}


def test_offset_columns_choose_among_repeated_names(write):
    path = write(HEADER[:-1] + ",Tail Start,Tail End\nb . a b,a,b,r,0,1.0\nb . a b,a,b,r,,\n")
    assert [example.tail for example in read_examples(path)] == [(0, 1), (6, 7)]


def test_a_cell_holds_offsets_unless_the_text_says_the_same(write):
    path = write(HEADER + 'a b,"[0, 1]",b,r\n"see [0, 1] b","[0, 1]",b,r\n')
    assert [example.head_text for example in read_examples(path)] == ["a", "[0, 1]"]


def test_line_numbers_count_titles_and_line_breaks_in_cells(write):
    path = write("Title\n" + HEADER + '"a\nb",a,b,r\na b,a,c,r\n', "rows.csv")
    with pytest.raises(DataError, match=r"rows.csv, line 5: the tail 'c' is not in the text"):
        list(read_examples(path))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "a b, a, b,a,b,r\n", "line 2: the row has 6 cells .* put quotes"),
        (HEADER + '"a b,a,b,r\na b,a,b,r\n', "line 2: a quote is not closed"),
        (HEADER + "a b,a,b,\n", "line 2: the row has no 'relation'"),
        ("text,head,object\n", "no column 'tail'; its columns are text, head, object"),
        ("text,head,tail,Tail\n", "two columns are named 'tail'"),
        (ROWS, "no CSV header names the columns"),
        (HEADER, "has no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(write, content, cause):
    with pytest.raises(DataError, match=cause):
        list(read_examples(write(content)))
