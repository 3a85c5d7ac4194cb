import json
import sys

import openpyxl
import pytest

from continual_re.corpora import DataError, Example, read_examples

HEADER, ROW = ["Sentence", "head", "tail", "relation"], ["Al left in 1999", "Al", 1999, "NA"]
EXAMPLE = Example("Al left in 1999", (0, 2), (11, 15), "NA")


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_with_our_columns(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["Read me"]], [["Title"], [], HEADER, ROW, [None]])
    [example] = read_examples(path)
    assert (example, example.origin) == (EXAMPLE, f"{path}, row 4")


def test_two_sheets_of_rows_are_not_mixed(tmp_path):
    with pytest.raises(DataError, match="has rows on the sheets Sheet1, Sheet2"):
        list(read_examples(workbook(tmp_path / "a.xlsx", [HEADER, ROW], [HEADER, ROW])))


@pytest.mark.parametrize(
    ("start", "cause"),
    [(b"PK\x03\x04", "not an .xlsx"), (b"\xd0\xcf\x11\xe0", "save it as .xlsx"), (b"%PDF-", "PDF")],
)
def test_other_binary_files_are_named(write, start, cause):
    with pytest.raises(DataError, match=cause):
        list(read_examples(write(start + bytes(20))))


def test_parquet_is_read_with_its_label_names_or_else_named(tmp_path, monkeypatch):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    about = json.dumps({"info": {"features": {"label": {"names": ["met", "NA"]}}}})
    row = {"text": ROW[0], "head": [0, 2], "tail": "1999", "label": 1}
    path = tmp_path / "rows.parquet"
    parquet.write_table(arrow.Table.from_pylist([row], metadata={"huggingface": about}), path)
    assert list(read_examples(path)) == [EXAMPLE]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match=r"is a Parquet file.*pip install pyarrow"):
        list(read_examples(path))
