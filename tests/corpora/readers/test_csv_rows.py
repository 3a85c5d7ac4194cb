import pytest

from continual_re.corpora import DataError, Example, examples_or_errors, read_examples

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


@pytest.mark.parametrize(
    "header", ["Sentence,Subject,Object,Label", "sent,Entity 1,Entity 2,relationType"]
)
def test_the_usual_other_names_are_read_and_stay_in_the_fields(write, header):
    examples = list(read_examples(write(f"{header}\n{ROWS}")))
    assert (examples, list(examples[0].fields)) == (EXPECTED, header.split(","))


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
        (HEADER[:-1] + ',note\n"a b, c",a,b, c,r\n', "'b, c' seems to be one cell"),
        (HEADER[:-1] + ',note\n"a 1,000",a,1,000,r\n', "'1,000' seems to be one cell"),
        (HEADER[:-1] + ",note\na b,a,b,Cause(e1,e2)\n", "seems to be one cell"),
        (HEADER + '"a b,a,b,r\nc d",c,d,r\n', "line 2: a quote is not closed before the next"),
        ("Satz,Kopf,Ende\n", "its columns are Satz, Kopf, Ende.*--columns NAME=COLUMN"),
        ("text,head,tail,label,predicate\na b,a,b,1,r\n", "no 'relation'.*--columns"),
        (HEADER, "has no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(write, content, cause):
    with pytest.raises(DataError, match=cause):
        list(read_examples(write(content)))


def test_other_column_names_are_mapped_and_pass_through(write):
    path = write("Satz;Kopf;Ende;text;Art\na b;a;b;note;r\n")
    columns = {"text": "satz", "head": "Kopf", "tail": "Ende", "relation": "Art"}
    [example] = read_examples(path, columns=columns)
    assert (example, example.fields["Satz"]) == (Example("a b", (0, 1), (2, 3), "r"), "a b")
    with pytest.raises(DataError, match="no column 'Saz'"):
        list(read_examples(path, columns=columns | {"text": "Saz"}))
    with pytest.raises(DataError, match="'Satz' is not one of our fields"):
        read_examples(path, columns={"Satz": "text"})


def test_a_start_alone_chooses_among_repeated_names_and_types_are_read(write):
    path = write(HEADER[:-1] + ",tail_offset,head_type\nb . a b,a,b,r,0,X\n")
    assert [(e.tail, e.head_type, e.tail_type) for e in read_examples(path)] == [
        ((0, 1), "X", None)
    ]


@pytest.mark.parametrize("columns", ["", ",e1,e2"])
def test_tags_in_the_text_stand_for_the_mentions(write, columns):
    path = write(f"sentence,label{columns}\n<e2>b</e2> . <e1>a</e1> b,r{',a,b' * bool(columns)}\n")
    assert list(read_examples(path)) == [Example("b . a b", (4, 5), (0, 1), "r")]


def test_between_tabs_a_quote_that_makes_no_cell_is_text(write):
    texts = ['"So," said a b', '"a b', "a b", 'a b"', '"a\nb"']
    rows = "".join(f"7\t{text}\ta\tb\tr\tnote\n" for text in texts)
    path = write("id\ttext\thead\ttail\trelation\tnote\n" + rows)
    assert [example.text for example in read_examples(path)] == [*texts[:-1], "a\nb"]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_last_cell_may_have_several_lines(write, separator):
    table = 'head,tail,relation,text\na,b,r,"a b\nc"\n'.replace(",", separator)
    assert [example.text for example in read_examples(write(table))] == ["a b\nc"]


@pytest.mark.parametrize("bad", ["a,b,a,b,r", '"a b,a,b,r', "a b,a,c,r"])
def test_a_bad_row_costs_only_itself(write, bad):
    first, *rest = examples_or_errors(write(f"{HEADER}{bad}\n{ROWS}"))
    assert "line 2: " in first.error
    assert rest == EXPECTED
    assert rest[1].origin.endswith("line 4")
