import json
import subprocess

from continual_re.scripts.cli import main


def test_a_saved_model_is_timed_on_all_pairs_and_from_the_command_line(
    model, tmp_path, monkeypatch, capsys
):
    def run(command, **options):
        """In this process, which has imported everything already."""
        commands.append(command[1])
        assert command[1] == "-c" or main([str(each) for each in command[3:]]) == 0

    commands, documents = [], tmp_path / "documents.jsonl"
    monkeypatch.setattr(subprocess, "run", run)
    entities = [{"start": start, "end": start + 2} for start in (0, 7, 10)]
    texts = ["bo met cy di", "ed saw jo lu", "lu led bo cy"]
    documents.write_text("\n".join(json.dumps({"text": t, "entities": entities}) for t in texts))
    model.save(tmp_path / "model")
    options = ["--model", tmp_path / "model", "--documents", documents, "--out", tmp_path]
    options += ["--parts", "pairs", "startup", "--sentences", 2, "--rounds", 1, "--device", "cpu"]
    assert main(["benchmark", "speed", *map(str, options)]) == 0
    report = json.loads((tmp_path / "speed.json").read_text())
    assert report["pairs_timed"] == {"sentences": 2, "pairs": 12}
    assert report["pairs"][model.learner.featurizer.precision]["predict"] > 0
    assert all(report["pairs"][precision]["transformers"] > 0 for precision in ("float32", "int8"))
    assert report["startup_seconds"].keys() == {"predict", "import torch"}
    assert commands == ["-m", "-m", "-c"]
    assert capsys.readouterr().out.count('"score"') == 2


def test_one_pair_a_sentence_is_timed_under_both_inputs(tiny, tmp_path):
    options = ["--env", "ContinualRE-Demo-v0", "--encoder", tiny, "--out", str(tmp_path)]
    assert main(["benchmark", "speed", *options, "--parts", "inputs", "--sentences", "4"]) == 0
    report = json.loads((tmp_path / "speed.json").read_text())
    assert report["inputs"]["float32"].keys() == {"shared", "prompt"}


def test_a_part_names_the_option_that_it_lacks(capsys):
    assert main(["benchmark", "speed", "--parts", "pairs", "--model", "model"]) == 1
    assert "pairs needs --documents" in capsys.readouterr().err
