import io
import json
import shutil
import sys

import pytest
from annotated import documents

from continual_re.corpora import read_examples
from continual_re.scripts.cli import main


@pytest.mark.parametrize("layout", ["jsonl", "csv"])
def test_corrected_output_is_learned(news, tagger, layout, tmp_path, capsys):
    (text := tmp_path / "a.txt").write_text("Late.\n\n=ada hired bo today")
    options = ["--ner", tagger, "--output-format", layout, "--min-score", "0"]
    assert main(["extract", news, str(text), *options]) == 0
    out = capsys.readouterr().out
    assert ("'=ada" in out) == (layout == "csv")
    fixed = tmp_path / f"fixed.{layout}"
    fixed.write_text(out.replace('"hired"', '"sued"').replace('"met"', '"sued"'), "utf-8")
    first, _ = read_examples(fixed)
    assert (first.text, first.head_text, first.relation) == ("=ada hired bo today", "ada", "sued")
    assert main(["learn", str(shutil.copytree(news, tmp_path / "copy")), str(fixed)]) == 0


def test_bad_files_and_documents_are_named_and_the_run_goes_on(news, monkeypatch, capsys):
    lines = [*map(json.dumps, [*documents(1), {"text": "ada", "entities": []}]), "{"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    assert main(["extract", news, "absent.txt", "-"]) == 1
    out, err = capsys.readouterr()
    assert [json.loads(line)["relation"] for line in out.splitlines()] == ["met", "hired"]
    for told in ("absent.txt", "line 4", "fewer than two entities: 1", "error, named above: 2"):
        assert told in err


def test_a_terminal_gets_no_control_characters(news, tagger, tmp_path, monkeypatch, capsys):
    (text := tmp_path / "a.txt").write_text("ada hired bo today \x1b[2J")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    options = ["--ner", tagger, "--output-format", "csv", "--min-score", "0"]
    assert main(["extract", news, str(text), *options]) == 0
    assert r"today \x1b[2J" in capsys.readouterr().out
