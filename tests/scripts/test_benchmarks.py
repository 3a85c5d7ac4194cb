import csv
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import synthetic
import torch
from synthetic import FAST, REPLAY_OPTIONS, VERBS, rows, write_rows

from continual_re.agents import ALGORITHMS
from continual_re.corpora import CORPORA, by_relation
from continual_re.corpora.streams import fewrel
from continual_re.corpora.streams.few_shot import RelationSplit
from continual_re.scripts.benchmarks import updates
from continual_re.scripts.benchmarks.agents import command as agents_command
from continual_re.scripts.benchmarks.few_shot import command as few_shot
from continual_re.scripts.benchmarks.few_shot import methods as few_shot_methods
from continual_re.scripts.benchmarks.few_shot.protocol import Layout, Stage, score
from continual_re.scripts.benchmarks.tables import Estimate
from continual_re.scripts.cli import main
from continual_re.task_nets import RECIPES, RelationExtractor


def test_scores_split_base_from_novel_queries():
    stage = Stage(torch.arange(60).view(6, 10), torch.arange(60, 130).view(7, 10))
    scores = score(lambda support, queries: (queries // 10).clamp(max=6), stage, 1, 5, seed=0)
    assert scores["base"] == [100, 0]
    assert scores["novel"] == [20, 0]
    assert scores["both"][0] == pytest.approx(100 * 7 / 11)


def test_the_benchmarks_default_is_what_learn_does(learner, tiny):
    everything = learner.featurizer.read(rows(VERBS[:5], 700))
    split = RelationSplit(VERBS[:3], VERBS[3:4], VERBS[3:5])
    layout = Layout.of(everything.groups(), split)
    support, queries = layout.test.novel[:, :5], layout.test.rows[::9]
    classify = few_shot_methods.default_method(learner, everything, layout, seed=0)

    model = RelationExtractor(tiny, FAST, device="cpu")
    for numbers in (layout.train, support):
        model.learn(everything.take(numbers.flatten().tolist()).examples)
    answers = model.predict(everything.take(queries.tolist()).examples)
    agree = [
        VERBS[i] == a["relation"] for i, a in zip(classify(support, queries), answers, strict=True)
    ]
    assert sum(agree) >= 0.99 * len(agree)


def test_the_few_shot_benchmark_reports_every_method(tiny, tmp_path, monkeypatch):
    pairs = [(first, second) for first in VERBS[:3] for second in VERBS[3:8]]
    relations = by_relation(
        replace(row, text=f"{row.text} {second}", relation=f"{first}-{second}")
        for first, second in pairs
        for row in rows([first], 700)
    )
    names = list(relations)
    lists = {"base": names[:5], "novel_validation": names[5:10], "novel_test": names[10:]}
    (tmp_path / "split.json").write_text(json.dumps(lists))
    for module in (fewrel, few_shot):
        monkeypatch.setattr(module, "fewrel_relations", lambda: relations)
    monkeypatch.setattr(fewrel, "_RELATIONS", 15)
    monkeypatch.setattr(few_shot_methods, "VALIDATION_EPISODES", 2)
    monkeypatch.setitem(RECIPES, "fast", FAST)

    options = ["--relations", str(tmp_path / "split.json"), "--encoder", tiny, "--episodes", "4"]
    options += ["--set", "filters=16", "epochs=1", "episodes=4", "checkpoints=1"]
    assert main(["benchmark", "few-shot", *options, "--out", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out/few-shot.json").read_text())
    assert len(report["incremental"]) == 7
    assert report["incremental"]["default"]["5"]["both"][0] > 50
    assert [len(run) for run in report["continual"]] == [2] * 6
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"figure-1.png", "figure-3.png"}


def test_the_updates_benchmark_measures_each_way_of_teaching(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(
        CORPORA, "demo", CORPORA["demo"]._replace(load=lambda run, split: synthetic.stream(2))
    )
    monkeypatch.setitem(RECIPES, "fast", FAST)
    monkeypatch.setattr(updates, "DRAWS", 1)
    other = [replace(row, relation="Other") for row in rows(["led"], 40)]
    file = write_rows(tmp_path / "rows.jsonl", rows(VERBS[:4], 30) + other)
    options = ["--env", "ContinualRE-Demo-v0", "--encoder", tiny, "--batches", file]
    assert main(["benchmark", "updates", *options, "--out", str(tmp_path / "out")]) == 0
    figures = json.loads((tmp_path / "out/updates.json").read_text())
    assert figures["accuracy after one learn command per task"] > 80
    assert figures["macro-F1 in four batches"] > 80
    assert len(figures) == 22


def test_the_agents_benchmark_plays_every_algorithm_and_reuses_its_runs(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(agents_command, "CONSTANTS", ["reset,reset,reset", "fuse,add,protect"])
    command = ["benchmark", "agents", "--encoder", tiny, *REPLAY_OPTIONS, "steps=1", "--seeds", "1"]
    command += ["--budget", "0.5", "--runs", "2", "--episodes", "3", "--out", str(tmp_path)]
    assert main(command) == 0
    found = json.loads((tmp_path / "agents.json").read_text())
    names = ["random", *ALGORITHMS, "a3c-blind"]
    assert {name: len(runs[0]) for name, runs in found["rewards"].items()} == dict.fromkeys(
        names, 3
    )
    assert found["passes"].keys() == {*names, "reload", *agents_command.CONSTANTS}
    with open(tmp_path / "held-out.csv") as file:
        table = {row["policy"]: row for row in csv.DictReader(file)}
    scores = [run["test_accuracy"][1:] for run in found["passes"]["ppo"][0]]
    assert float(table["ppo"]["accuracy"]) == pytest.approx(np.mean(scores))
    assert float(table[found["finalists"][0]]["over best constant"]) == 0
    assert main(command) == 0
    assert len(list(tmp_path.glob("a3c-0/tensorboard/*"))) == 1
    assert {path.name for path in tmp_path.glob("*.png")} == {"agents.png", "policy.png"}
    assert main([*command, "--episodes", "11"]) == 1


def test_the_agents_benchmarks_workers_play_as_one_process_does(tiny, tmp_path):
    def rewards(workers):
        command = ["benchmark", "agents", "--encoder", tiny, *REPLAY_OPTIONS, "--algorithms", "a3c"]
        command += ["--cut", "2", "12", "--runs", "0", "--episodes", "3", "--seeds", "2"]
        assert main([*command, "--workers", workers, "--out", str(tmp_path / workers)]) == 0
        return json.loads((tmp_path / workers / "agents.json").read_text())["rewards"]

    assert rewards("2") == rewards("1")


def test_an_interval_is_students():
    assert str(Estimate.interval([1, 2, 3])) == "2.00 ± 2.48"


def test_the_speed_benchmark_reports_every_contender(tiny, tmp_path, capsys):
    options = [
        "--env",
        "ContinualRE-Demo-v0",
        "--sentences",
        "8",
        "--batches",
        "1",
        "--rounds",
        "1",
    ]
    assert main(["benchmark", "speed", "--encoder", tiny, *options, "--out", str(tmp_path)]) == 0
    report = json.loads((tmp_path / "speed.json").read_text())
    assert {"predict", "cold encoding", "transformers"} <= report["bulk"]["float32"].keys()
    assert report["single"].keys() == report["ceiling"].keys() == report["bulk"].keys()
    assert report["training"].keys() == {"ours", "transformers"}
    assert report["episode_seconds"].keys() == {"preparation", "one worker", "two workers"}
    if report["machine"].startswith("cpu"):
        assert "OpenVINO" in report["bulk"]["float32"]
        assert sys.modules["openvino_telemetry"] is None


def test_the_scale_benchmark_multiplies_the_relations_and_the_rows(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(
        CORPORA, "demo", CORPORA["demo"]._replace(load=lambda run, split: synthetic.stream(2))
    )
    options = ["--env", "ContinualRE-Demo-v0", "--encoder", tiny, "--rows", "1", "--factor", "2"]
    assert main(["benchmark", "scale", *options, "--out", str(tmp_path)]) == 0
    report = json.loads((tmp_path / "scale.json").read_text())
    assert [figures["relations"] for figures in report["learn"]] == [4, 8]
    assert [figures["rows"] for figures in report["predict"]] == [1, 1, 2]
    assert all(figures["peak MB"] > 0 for figures in report["predict"])
