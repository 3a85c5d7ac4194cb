import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from synthetic import FAST_OPTIONS, PAPER_OPTIONS, REPLAY_OPTIONS, VERBS, rows, write_rows

from continual_re.agents import passes
from continual_re.envs import Scenario
from continual_re.scripts.cli import main
from continual_re.scripts.train import command as train_module
from continual_re.scripts.train import run_files, search
from continual_re.task_nets import RECIPES, RelationExtractor, get_recipe, undo
from continual_re.task_nets.models import folder as model_folder

SCORES = ("policy", "policies", "episode_rewards", "model_id")


@pytest.fixture
def command(tiny, task_files, tmp_path):
    def command(*options, out="run", recipe=REPLAY_OPTIONS):
        source = ["--data", *task_files, "--encoder", tiny, "--device", "cpu", *recipe]
        return ["train", *source, *options, "--out", str(tmp_path / out)]

    return command


@pytest.fixture
def results(tmp_path):
    return lambda out="run": json.loads((tmp_path / out / "results.json").read_text())


def scores(results):
    return {name: results[name] for name in SCORES}


def test_a_run_writes_its_model_agent_curves_and_results(command, results, tmp_path, capsys):
    assert main(command("--episodes", "3")) == 0
    found = results()
    assert len(found["episode_rewards"]) == 3
    assert len(found["test_accuracy"]) == len(found["agent_test_accuracy"]) == 3
    assert len(found["actions"]) == 2
    assert list(found["policies"]) == ["a3c", "reload", "fuse", "reset", "random", "fast"]
    assert [len(row) for row in found["policies"]["a3c"]["accuracy_matrix"]] == [1, 2, 3]
    assert found["policies"]["reset"]["forward_transfer"] == 0
    assert found["forgetting"] >= -found["backward_transfer"]
    assert (tmp_path / "run/reward.png").read_bytes().startswith(b"\x89PNG")
    assert found["settings"]["recipe"]["steps"] == 15
    assert {"torch", "continual-re"} <= found["versions"].keys()
    assert len(found["data_fingerprint"]) == 64
    assert len(RelationExtractor.load(tmp_path / "run/model").relations) == 6
    assert list((tmp_path / "run/tensorboard").glob("events*"))
    assert f"{found['test_accuracy'][-1]:.1f}" in capsys.readouterr().out


def test_by_default_the_agent_searches_under_search_and_fast_builds_the_model(
    command, results, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(RECIPES, "search", get_recipe("search", steps=5))
    assert main(command("--episodes", "2", "--budget", "0.5", recipe=[])) == 0
    assert (results()["settings"]["recipe"]["name"], results()["policy"]) == ("search", "fast")
    assert "the fast recipe" in capsys.readouterr().out
    assert main(command("--algo", "reload", recipe=["--recipe", "fast"], out="fast")) == 0
    assert results()["test_accuracy"] == results("fast")["test_accuracy"]
    assert RelationExtractor.load(tmp_path / "run/model").learner.recipe.name == "fast"


def test_the_final_pass_learns_the_validation_rows_and_not_the_test_rows(command, tmp_path):
    assert main(command("--algo", "fuse")) == 0
    assert (
        RelationExtractor.load(tmp_path / "run/model").state.memory.statistics.rows.tolist()
        == [26] * 6
    )


def test_a_fixed_policy_that_validates_better_builds_the_model(
    command, results, monkeypatch, capsys
):
    def accuracy(scenario, state, split):
        fused = [action.label for action in state.actions or ()] == ["fuse"] * 3
        return [{"validation": 50.0 + fused, "test": 70.0 - fused}[split]] * (state.tasks + 1)

    monkeypatch.setattr(Scenario, "accuracies", accuracy)
    monkeypatch.setattr(passes, "greedy_actions", lambda *_: passes.parse_actions([0, 0, 0]))
    assert main(command("--episodes", "1")) == 0
    found = results()
    assert (found["policy"], found["actions"][-1]) == ("fuse", ["fuse"] * 3)
    assert (found["test_accuracy"][-1], found["agent_test_accuracy"][-1]) == (69, 70)
    assert "fuse validated better than a3c" in capsys.readouterr().out


def test_an_earlier_run_is_replaced_only_when_asked(command, results, tmp_path, capsys):
    assert main(command("--algo", "reload")) == 0
    assert main(command("--algo", "reset")) == 1
    assert main(command("--algo", "reset", "--resume")) == 1
    assert main(command("--algo", "reset", "--overwrite", "--encoder", str(tmp_path))) == 1
    assert results()["policy"] == "reload"
    assert main(command("--algo", "reset", "--overwrite")) == 0
    assert results()["policy"] == "reset"
    assert main(command("--overwrite", out=".")) == 1
    errors = capsys.readouterr().err
    assert "holds an earlier run" in errors
    assert "has algo=reload" in errors
    assert "is not a run" in errors


def test_a_run_never_replaces_a_model_that_has_since_learned_more(command, tmp_path, capsys):
    assert main(command("--episodes", "1")) == 0
    more = write_rows(tmp_path / "more.jsonl", rows(["saw", "led"], 25))
    assert main(["learn", str(tmp_path / "run/model"), more, "--agent", str(tmp_path / "run")]) == 0
    assert "The agent's actions" in capsys.readouterr().out
    assert main(command("--episodes", "2", "--resume")) == 1
    assert main(command("--episodes", "2", "--overwrite")) == 1
    assert capsys.readouterr().err.count("has changed since the run built it") == 2
    undo(tmp_path / "run/model")
    assert main(command("--episodes", "2", "--overwrite")) == 1
    undo(tmp_path / "run/model")
    assert RelationExtractor.load(tmp_path / "run/model").relations[-1] == "led"
    (tmp_path / "run/model").rename(tmp_path / "run/taught")
    (tmp_path / "run/agent.zip").write_bytes(b"trained further")
    assert main(command("--algo", "fuse", "--overwrite")) == 1
    assert "agent.zip has changed" in capsys.readouterr().err


@pytest.fixture(scope="module")
def finished(tiny, task_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    source = ["--data", *task_files, "--encoder", tiny, "--device", "cpu", *REPLAY_OPTIONS]
    assert main(["train", *source, "--algo", "a2c", "--episodes", "2", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def run(finished, tmp_path):
    """A finished run of two episodes."""
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_successor_deletes_the_earlier_runs_files_and_none_of_the_users(command, run, model):
    earlier = contents(run)
    for name in ("", "model", "tensorboard", "tensorboard/mine", "passes/a", ".successor"):
        (run / name).mkdir(parents=True, exist_ok=True)
        (run / name / "notes.txt").write_text(name)
    model.save(run / "passes/mine")
    users = contents(run).items() - earlier.items()
    assert main(command("--algo", "fuse", "--overwrite")) == 0
    assert users <= contents(run).items()
    assert contents(run).keys() & earlier.keys() == {"run.json", "results.json", "model/model.json"}
    assert len(RelationExtractor.load(run / "model").relations) == 6


@pytest.mark.parametrize(
    "again", [("--algo", "fuse", "--overwrite"), ("--episodes", "3", "--resume")]
)
def test_a_run_stays_whole_until_its_successor_is(command, run, results, monkeypatch, again):
    def interrupt(*_):
        raise KeyboardInterrupt

    earlier = contents(run)
    with monkeypatch.context() as patch:
        patch.setattr(train_module, "plot_curve", interrupt)  # the new model is saved by then
        assert main(command(*again)) == 130
    assert earlier.items() <= contents(run).items()
    assert main(command("--resume")) == 0
    assert len(results()["episode_rewards"]) == (3 if "--resume" in again else 0)
    assert len(list(run.glob("tensorboard/*"))) >= 1 + ("--resume" in again)
    assert not (run / ".successor").exists()


def test_a_model_taught_during_a_run_is_kept_and_so_is_the_run(
    command, run, results, monkeypatch, capsys
):
    def teach(*_):
        model = RelationExtractor.load(run / "model", "cpu")
        model.forget("met")
        model.save(run / "model")

    monkeypatch.setattr(train_module, "plot_curve", teach)
    assert main(command("--algo", "fuse", "--overwrite")) == 1
    assert "--resume then puts the finished run in its place" in capsys.readouterr().err
    assert len(RelationExtractor.load((run / "model").rename(run / "taught")).relations) == 5
    assert main(command("--resume")) == 0
    assert results()["policy"] == "fuse"
    assert len(RelationExtractor.load(run / "model").relations) == 6


def test_a_kill_at_any_step_of_the_replacement_is_made_good(command, run, tmp_path, monkeypatch):
    install, states = run_files.install, []

    def copied_before(change):
        def changed(path, *arguments, **options):
            states.append(shutil.copytree(run, tmp_path / f"killed-{len(states)}"))
            return change(path, *arguments, **options)

        return changed

    def watched(folder):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", copied_before(Path.replace))
            patch.setattr(Path, "unlink", copied_before(Path.unlink))
            install(folder)

    monkeypatch.setattr(run_files, "install", watched)
    assert main(command("--algo", "fuse", "--overwrite")) == 0
    assert len(states) > 10
    for state in states:
        assert model_folder.read(state / "model").tensors
        if (state / ".successor/results.json").exists():
            install(state)
        assert {k: v for k, v in contents(state).items() if ".successor" not in k} == contents(run)


@pytest.mark.parametrize(
    "conflict, message",
    [
        ("--algo a3c", "algo=a2c"),
        ("--n-envs=1", "n_envs=2"),
        ("--n_envs 1", "n_envs=2"),
        ("--cost_weight=0", "cost_weight=0.5"),
        ("--budget None", "budget=0.5"),
        ("--run 0", "run=1"),
        ("--set", "set="),
        ("--episodes 1", "played 2 episodes"),
    ],
)
def test_resume_refuses_a_conflicting_option_even_at_its_default(run, capsys, conflict, message):
    stored = json.loads((run / "run.json").read_text())
    stored["settings"] |= {"n_envs": 2, "cost_weight": 0.5, "budget": 0.5, "run": 1}
    (run / "run.json").write_text(json.dumps(stored))
    assert main(["train", "--resume", "--out", str(run), *conflict.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_run_from_before_the_newer_options_resumes(run, results):
    stored, earlier = json.loads((run / "run.json").read_text()), results()
    for name in ("negative", "encoding", "columns"):
        del stored["settings"][name]
    del earlier["checksums"]
    (run / "run.json").write_text(json.dumps(stored))
    (run / "results.json").write_text(json.dumps(earlier))
    assert main(["train", "--resume", "--out", str(run), "--seed", "0", "--device", "cpu"]) == 0
    assert scores(results()) == scores(earlier)


def test_data_files_take_an_encoding_columns_and_a_negative_class(tiny, tmp_path, capsys):
    labels = dict(zip(VERBS, ["a", "b", "c", "d", "später"], strict=False))
    lines = [f"{e.text},{e.head_text},{e.tail_text},{labels[e.relation]}" for e in rows(labels, 14)]
    (tmp_path / "rows.csv").write_text("\n".join(["Satz,head,tail,Art", *lines]), "cp850")
    reading = ["--encoding", "cp850", "--columns", "text=Satz", "relation=Art"]
    rest = [
        "--negative",
        "SPÄTER",
        "--algo",
        "reload",
        "--encoder",
        tiny,
        "--out",
        str(tmp_path / "r"),
    ]
    assert main(["train", *reading, *rest]) == 1
    assert "is about --data files" in capsys.readouterr().err
    assert (
        main(["train", "--data", str(tmp_path / "rows.csv"), *reading, *rest, *FAST_OPTIONS]) == 0
    )
    model = RelationExtractor.load(tmp_path / "r/model")
    assert set(model.relations) == set(labels.values())
    assert model.negative_class == "später"


def test_runs_without_out_get_folders_of_their_own(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert main(["train", "--algo", "reload", "--encoder", tiny, *FAST_OPTIONS]) == 0
    assert sorted(os.listdir("runs")) == ["demo-reload", "demo-reload-2"]


def test_a_stopped_run_resumes_to_the_unbroken_result(command, results, tmp_path):
    program = Path(sys.executable).with_name("continual-re")
    options = ("--episodes", "12", "--cost-weight", "1")  # so that every action moves the reward
    assert main(command(*options)) == 0
    # A job in the background hands on an order to ignore Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    for stop, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        cold = {"CONTINUAL_RE_CACHE": str(tmp_path / f"cache-{stop.name}")}
        arguments, folder = [program, *command(*options, out=stop.name)], tmp_path / stop.name
        with subprocess.Popen(arguments, env=os.environ | cold, preexec_fn=heed) as process:
            while not (folder / "agent.zip").exists():
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(stop)
        assert process.returncode == status
        assert main(["train", "--resume", "--out", str(folder), "--device", "cpu"]) == 0
        assert scores(results(stop.name)) == scores(results()), stop.name


def test_a_long_pass_is_estimated_and_resumes_from_its_last_task(
    command, results, monkeypatch, capsys
):
    learn, learned = Scenario.learn, []

    def interrupted_once(scenario, state, *arguments):
        learned.extend([state.tasks + 1] * (scenario.learner.recipe.input == "markers"))
        if learned == [1, 2, 3]:
            raise KeyboardInterrupt
        return learn(scenario, state, *arguments)

    assert main(command("--algo", "fuse", recipe=PAPER_OPTIONS, out="unbroken")) == 0
    monkeypatch.setattr(train_module, "ESTIMATE_FROM_SECONDS", 0)
    monkeypatch.setattr(Scenario, "learn", interrupted_once)
    assert main(command("--algo", "fuse", recipe=PAPER_OPTIONS)) == 130
    assert "Estimate for the whole run" in capsys.readouterr().out
    assert main(command("--algo", "fuse", "--resume", recipe=PAPER_OPTIONS)) == 0
    assert learned == [1, 2, 3, 3, 1, 2, 3]  # the second pass calibrates
    assert scores(results()) == scores(results("unbroken"))


def test_episodes_round_up_to_the_subprocesses(command, results):
    assert main(command("--algo", "dqn", "--episodes", "3", "--n-envs", "2")) == 0
    assert len(results()["episode_rewards"]) == 4


@pytest.mark.parametrize("fault", ["NaN", "No space left"])
def test_a_fault_ends_in_a_short_message_and_the_run_can_be_made_again(
    command, results, tmp_path, monkeypatch, capsys, fault
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_the_disk(bar):
        patch.setattr(os, "fsync", full)
        return True

    recipe = [*REPLAY_OPTIONS, *["learning_rate=1e30"] * (fault == "NaN")]
    with monkeypatch.context() as patch:
        patch.setattr(search.Bar, "_on_step", fill_the_disk)
        assert main(command("--episodes", "2", recipe=recipe)) == 1
    assert fault in capsys.readouterr().err.splitlines()[-1]
    assert set(os.listdir(tmp_path / "run")) <= {".lock", "run.json", "tensorboard"}
    assert main(command("--episodes", "2", "--overwrite" if fault == "NaN" else "--resume")) == 0
    assert len(results()["episode_rewards"]) == 2


def test_a_dead_worker_ends_in_a_short_message(command, monkeypatch, capsys):
    def kill_a_worker(bar):
        worker = bar.training_env.processes[0]
        worker.kill()
        worker.join()
        return True

    monkeypatch.setattr(search.Bar, "_on_step", kill_a_worker)
    assert main(command("--n-envs", "2")) == 1
    assert "A worker process died" in capsys.readouterr().err
