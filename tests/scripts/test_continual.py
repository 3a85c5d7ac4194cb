import csv
import json
import subprocess
import sys
import time

import pytest
import synthetic
from synthetic import REPLAY_OPTIONS

from continual_re.corpora import CORPORA
from continual_re.scripts.benchmarks import parts
from continual_re.scripts.benchmarks.continual import jobs
from continual_re.scripts.benchmarks.tables import Estimate, Table
from continual_re.scripts.cli import main
from continual_re.scripts.outputs import held


@pytest.fixture
def benchmark(tiny, tmp_path, monkeypatch):
    for name in ("fewrel", "demo"):
        monkeypatch.setitem(
            CORPORA, name, CORPORA[name]._replace(load=lambda run, split: synthetic.stream(3))
        )
    monkeypatch.setattr("continual_re.scripts.benchmarks.continual.report.TABLE_1", {})
    monkeypatch.setattr("continual_re.scripts.benchmarks.continual.report.TABLE_2", {})

    def run(*options, out="out"):
        command = ["benchmark", "continual", "--encoder", tiny, *REPLAY_OPTIONS, "steps=3"]
        command += ["--episodes", "3", "--runs", "2", "--out", str(tmp_path / out), *options]
        if status := main(command):
            return status
        return json.loads((tmp_path / out / "continual.json").read_text())["corpora"]

    return run


def test_every_study_gets_its_tables_and_pictures(benchmark, tmp_path):
    found = benchmark("--corpora", "fewrel", "demo", "--search-per-run")
    passes = found["fewrel"]["passes"]
    assert {"best constant", "random search with cost", "A3C, shuffled", "A3C per run"} < set(
        passes
    )
    assert "A3C from fewrel" in found["demo"]["passes"]
    assert passes["fine-tuning"][0]["forgetting"] > passes["fixed"][0]["forgetting"]
    assert {"nearest-mean", "experience-replay"} < set(passes)
    assert [len(run["accuracy"]) for run in passes["joint"]] == [1, 1]
    tables = ("accuracy", "ablations", "similarity", "policies", "memory", "actions")
    files = {f"fewrel-{table}.{kind}" for table in tables for kind in ("csv", "md", "tex")}
    files |= {f"{p}.png" for p in ("accuracy", "reward", "similarity", "memory", "architecture")}
    assert files < {path.name for path in (tmp_path / "out").iterdir()}
    with open(tmp_path / "out/fewrel-policies.csv") as file:
        rows = {row["policy"]: row for row in csv.DictReader(file)}
    assert float(rows["reload"]["gain at the end"]) == 0
    last = [run["accuracy"][-1] for run in passes["reset"]]
    assert float(rows["reset"]["accuracy"]) == pytest.approx(sum(last) / 2)


def test_an_interrupted_benchmark_goes_on_to_the_same_result(benchmark, monkeypatch):
    def scores(found):
        return {
            name: [r["accuracy"] for r in runs] for name, runs in found["demo"]["passes"].items()
        }

    options, calls, play = ("--corpora", "demo", "--studies", "ablations"), [], jobs._played
    unbroken = benchmark(*options, out="unbroken")

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return play(*arguments)

    monkeypatch.setattr(jobs, "_played", interrupted_once)
    assert benchmark(*options) == 130
    assert scores(benchmark(*options)) == scores(unbroken)
    assert len(calls) == 2 * 5 + 1
    assert benchmark(*options, "--episodes", "4") == 1


def test_a_folder_that_is_busy_damaged_foreign_or_another_versions_is_refused(
    benchmark, tmp_path, monkeypatch, capsys
):
    def refusal(out="out"):
        assert benchmark(*options, out=out) == 1
        return capsys.readouterr().err

    options = ("--corpora", "demo", "--runs", "1", "--studies")
    benchmark(*options)
    with held(tmp_path / "out"):
        assert "Another run is using" in refusal()
    assert "is not a benchmark's" in refusal(".")
    monkeypatch.setattr(parts, "version", lambda name: "0.0.0")
    assert "differs in: version" in refusal()
    (tmp_path / "out/parts.json").write_text('{"settings": ')
    assert "parts.json is damaged" in refusal()


def test_a_killed_benchmark_goes_on_to_the_same_result(tiny, tmp_path):
    def table(out):
        assert main([*command, str(tmp_path / out)]) == 0
        return (tmp_path / out / "demo-policies.csv").read_text()

    command = ["benchmark", "continual", "--corpora", "demo", "--studies", "agent", "--runs", "1"]
    command += ["--encoder", tiny, *REPLAY_OPTIONS, "steps=3", "--episodes", "10", "--out"]
    program = [sys.executable, "-m", "continual_re.scripts", *command, tmp_path / "killed"]
    with subprocess.Popen(program) as process:
        while not (tmp_path / "killed/demo-run-100/agent.zip").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert table("killed") == table("unbroken")


def test_searches_and_their_baselines_never_score_test_rows(benchmark, monkeypatch):
    scored, marks = set(), jobs.Scenario.marks

    def noting(scenario, state, split):
        scored.add((scenario.stream.name, split))
        return marks(scenario, state, split)

    def named(run, split):
        return synthetic.Stream(f"run {run}", synthetic.stream(2).tasks, False)

    monkeypatch.setitem(CORPORA, "demo", CORPORA["demo"]._replace(load=named))
    monkeypatch.setattr(jobs.Scenario, "marks", noting)
    benchmark("--corpora", "demo", "--studies", "controls")
    assert scored == {("run 100", "validation"), ("run 0", "test"), ("run 1", "test")}


def test_scoring_only_at_the_end_gives_the_same_last_figure(benchmark):
    options = ("--corpora", "demo", "--studies")
    whole, last = benchmark(*options), benchmark(*options, "--last-only", out="last")
    whole, last = (found["demo"]["passes"]["fixed"][0]["accuracy"] for found in (whole, last))
    assert last == whole[-1:]


def test_a_table_reads_the_same_in_each_format():
    table = Table("100%", ["name", "x"], [["a_b", Estimate.of([1, 2, 3])], ["c", Estimate(-0.01)]])
    assert table.csv().splitlines() == ["name,x,x deviation", "a_b,2.0,1.0", "c,-0.01,"]
    assert table.markdown().endswith("| a_b | 2.0 ± 1.0 |\n| c | 0.0 |\n")
    assert r"a\_b & 2.0 $\pm$ 1.0 \\" in table.latex()
    assert r"\caption{100\%}" in table.latex()
