import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from synthetic import VERBS, rows, write_rows

from continual_re.corpora import Example
from continual_re.scripts.cli import main
from continual_re.task_nets import RelationExtractor
from continual_re.task_nets.models import serialization


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return str(tmp_path / "model")


def relations(folder):
    return RelationExtractor.load(folder).relations


def test_a_model_is_created_only_with_new_and_only_once(tiny, task_files, tmp_path, capsys):
    learn = ["learn", str(tmp_path / "m"), *task_files[:2], "--encoder", tiny]
    assert main(learn) == 1
    assert "--new" in capsys.readouterr().err
    assert main([*learn, "--new"]) == 0
    assert "knows 4 relations" in capsys.readouterr().out
    assert main([*learn, "--new"]) == 1
    assert main(learn) == 0
    assert "already learned" in capsys.readouterr().out


def test_predict_prints_a_line_per_row_in_order(folder, tmp_path, capsys):
    examples = rows(VERBS[:3], 2)
    assert main(["predict", folder, write_rows(tmp_path / "f", examples, id="é\x1b")]) == 0
    answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(a["text"], a["relation"]) for a in answers] == [(e.text, e.relation) for e in examples]
    assert all(0 < answer["score"] <= 1 and answer["id"] == "é\x1b" for answer in answers)


def test_predict_answers_the_readable_rows_and_reports_the_rest(folder, tmp_path, capsys):
    examples = [Example("鲁迅与周作人是兄弟", (0, 2), (3, 6)), *rows(["met"], 1)]
    assert main(["predict", folder, write_rows(tmp_path / "f", examples)]) == 1
    output = capsys.readouterr()
    assert [json.loads(line)["relation"] for line in output.out.splitlines()] == [None, "met"]
    assert "1 of 2 rows have an error" in output.err


def test_evaluate_gives_percentages_and_names_unknown_relations(folder, tmp_path, capsys):
    file = write_rows(tmp_path / "f", rows([*VERBS[:3], "saw"], 10))
    assert main(["evaluate", folder, file, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert 65 <= result["accuracy"] == result["micro_f1"] <= 75
    assert (result["relations"]["saw"]["recall"], result["unknown_relations"]) == (0, ["saw"])


def test_labels_reach_the_terminal_as_text(folder, tmp_path, capsys):
    examples = [replace(example, relation="[red]:x:\x1b[2J") for example in rows(["saw"], 3)]
    assert main(["learn", folder, write_rows(tmp_path / "f", examples)]) == 0
    assert "[red]:x:\\x1b[2J" in capsys.readouterr().out


def test_nothing_is_learned_from_files_with_a_bad_row(folder, tmp_path, capsys):
    good, bad = write_rows(tmp_path / "good", rows(["saw"], 3)), tmp_path / "bad.csv"
    bad.write_text("text,head,tail,relation\nada led bo,ada,bo,led\nada led bo,ada,cy,led\n")
    assert main(["learn", folder, good, str(bad)]) == 1
    assert "bad.csv, line 3" in capsys.readouterr().err
    assert relations(folder) == tuple(VERBS[:3])


def test_max_drop_prints_the_figures_and_leaves_the_model(folder, tmp_path, capsys):
    thief = [replace(example, relation="thief") for example in rows(["met"], 20, seed=3)]
    check = write_rows(tmp_path / "check", rows(VERBS[:3], 30, seed=1))
    learn = ["learn", folder, write_rows(tmp_path / "f", thief), "--check", check]
    assert main([*learn, "--max-drop", "1"]) == 1
    assert "Relations known before" in capsys.readouterr().out
    assert relations(folder) == tuple(VERBS[:3])


def test_a_bad_row_does_not_stop_predict(folder, tmp_path, capsys):
    file = tmp_path / "rows.csv"
    file.write_text("text,head,tail\nada met bo,ada,bo\nada met bo,ada,cy\nbo sued cy,bo,cy\n")
    assert main(["predict", folder, str(file)]) == 1
    output = capsys.readouterr()
    answers = [json.loads(line) for line in output.out.splitlines()]
    assert [answer["relation"] for answer in answers] == ["met", None, "sued"]
    assert "line 3" in answers[1]["error"] and "line 3" in output.err


def test_the_report_names_new_relations_corrections_and_the_negative_class(
    folder, tmp_path, capsys
):
    file, [row] = tmp_path / "rows.csv", rows(["met"], 40)[:1]
    lines = [f"{row.text};{row.head_text};{row.tail_text};Sued", "bo saw cy;bo;cy;né"]
    lines += ["di led ed;di;ed;led", "di led ed;di;ed;hired"]
    file.write_text("\n".join(["Satz;head;tail;relation", *lines]), encoding="cp1252")
    options = ["--encoding", "cp1252", "--negative", "né", "--columns", "text=Satz"]
    assert main(["learn", folder, str(file), *options]) == 0
    report = " ".join(capsys.readouterr().out.split())
    for words in ("led new 1", "negative class is né", "met sued 1", "di ed led, hired"):
        assert words in report


def test_info_needs_no_encoder_and_a_merge_can_be_undone(folder, capsys, monkeypatch):
    assert main(["rename", folder, "hired", "met"]) == 0
    assert "Merged hired into met" in capsys.readouterr().out
    with monkeypatch.context() as patch:
        patch.delattr(serialization, "load_same_encoder")
        assert main(["info", folder, "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert main(["info", folder]) == 0
    assert "merged hired into met" in capsys.readouterr().out
    assert found["relations"]["met"] == {"rows": 80}
    assert found["relations"]["sued"]["held_out"] == 8
    assert main(["undo", folder]) == 0
    assert relations(folder) == tuple(VERBS[:3])


def test_evaluate_draws_its_curve_and_confusions_with_names_as_text(folder, tmp_path, capsys):
    odd = [replace(example, relation="$\\frac$ 兄") for example in rows(["saw"], 2)]
    evaluate = ["evaluate", folder, write_rows(tmp_path / "f", rows(VERBS[:3], 5) + odd)]
    pictures = [tmp_path / "curve.png", tmp_path / "matrix.svg"]
    assert main([*evaluate, "--curve", str(pictures[0]), "--confusions", str(pictures[1])]) == 0
    assert "minimum score keeps" in capsys.readouterr().out
    assert pictures[0].read_bytes().startswith(b"\x89PNG")
    assert "$\\frac$" in pictures[1].read_text()
    assert main([*evaluate, "--curve", str(tmp_path / "f")]) == 1


def test_forget_can_be_undone(folder):
    assert main(["forget", folder, "met"]) == 0
    assert relations(folder) == ("hired", "sued")
    assert main(["undo", folder]) == 0
    assert relations(folder) == tuple(VERBS[:3])


def test_two_learn_commands_at_once_lose_no_update(folder, tmp_path):
    program = Path(sys.executable).with_name("continual-re")
    files = [write_rows(tmp_path / verb, rows([verb], 30)) for verb in ("saw", "led")]
    processes = [subprocess.Popen([program, "learn", folder, file]) for file in files]
    assert [process.wait() for process in processes] == [0, 0]
    assert set(relations(folder)) == {*VERBS[:3], "saw", "led"}


def test_a_kill_while_saving_leaves_the_old_model_whole(folder, tmp_path):
    learn = ["learn", folder, write_rows(tmp_path / "f", rows(["saw"], 3))]
    program = (
        "import os, sys; from continual_re.scripts.cli import main; writes = [];"
        "os.fsync = lambda _: os.kill(os.getpid(), 9) if writes else writes.append(1);"
        "main(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", program, *learn]).returncode == -signal.SIGKILL
    assert relations(folder) == tuple(VERBS[:3])
    assert main(learn) == 0
    assert relations(folder)[-1] == "saw"
    assert not list(Path(folder).glob("*.partial"))


def test_increprotonet_goes_through_the_same_commands(tiny, task_files, tmp_path, capsys):
    model, new = str(tmp_path / "m"), ["--new", "--method", "increprotonet", "--encoder", tiny]
    assert main(["learn", model, task_files[0], *new]) == 0
    assert main(["learn", model, task_files[1], "--actions", "add,add,add"]) == 1
    assert "--actions does not go with increprotonet" in capsys.readouterr().err
    assert main(["learn", model, write_rows(tmp_path / "few", rows(["saw"], 5))]) == 0
    assert "knows 3 relations" in capsys.readouterr().out
    assert main(["evaluate", model, task_files[0], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] > 80
