import csv
import io

import pytest

from continual_re.corpora import (
    Document,
    Entity,
    document_pairs,
    read_examples,
    triple,
    write_triples,
)

RISKY = ["=1+1", "+44", "-x", "@Bo", "007", "1e5", "3/4", "1 May", "10:30 pm", "TRUE", "'Tis", "5%"]


def written(document, format):
    pairs = list(document_pairs(document))
    file = io.StringIO(newline="")
    assert write_triples((triple(p, document, "met", 0.5) for p in pairs), file, format) == len(
        pairs
    )
    return file.getvalue(), [pair.example for pair in pairs]


def about(name):
    text = f'Zoë came.\n\n{name} met\r\nBo, "Bo" and Bo.'
    last = len(text) - 3
    return Document(text, [Entity(11, 11 + len(name), "x", 4), Entity(last, last + 2)], id="d")


def described(examples):
    return [(e.text, e.head, e.tail, e.head_type, e.tail_type) for e in examples]


def test_a_triple_has_the_documents_offsets():
    document = about("Al")
    assert triple(next(document_pairs(document)), document, "met", 0.5) == {
        **{"document": "d", "text": document.text[11:], "sentence_start": 11},
        **{"head": "Al", "head_start": 11, "head_end": 13, "head_type": "x", "head_id": 4},
        **{"tail": "Bo", "tail_start": 32, "tail_end": 34, "tail_type": None, "tail_id": None},
        **{"relation": "met", "score": 0.5},
    }


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize("name", ["Al", "=1+1", "007", "'Tis", "'=x", "[0, 1]"])
def test_corrected_triples_read_back_as_the_same_pairs(write, format, name):
    content, examples = written(about(name), format)
    found = list(read_examples(write(content.replace('"met"', '"saw"'))))
    assert described(found) == described(examples)
    assert {example.relation for example in found} == {"saw"}


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_table_saved_again_without_its_apostrophes_reads_back(write, separator):
    content, examples = written(about("'Tis"), "csv")
    saved = io.StringIO(newline="")
    for row in csv.reader(io.StringIO(content, newline="")):
        csv.writer(saved, delimiter=separator).writerow(cell.removeprefix("'") for cell in row)
    assert described(read_examples(write(saved.getvalue()))) == described(examples)


def test_only_cells_that_a_spreadsheet_would_change_get_an_apostrophe():
    kept, file = ["Al", "May", "Route 66", "O'Neil", "1999 was dry."], io.StringIO()
    write_triples(({"head": name} for name in RISKY + kept), file, "csv")
    cells = [row["head"] for row in csv.DictReader(io.StringIO(file.getvalue()))]
    assert cells == [f"'{name}" for name in RISKY] + kept
