"""`continual-re benchmark speed`: our timings beside the peers', from one run."""

import random
from typing import Any

import torch

from ....task_nets import SettingError
from ...environments import encode, make_env
from ...outputs import write_json
from ...terminal import progress_bars, say, show_table
from .inference import ceilings, inference
from .options import Speed
from .training import episodes, training

OURS, PEERS = ("predict", "cold encoding"), ("transformers", "OpenVINO")


def speed(settings: Speed) -> None:
    if min(settings.sentences - 1, settings.batches, settings.rounds) < 1:
        raise SettingError("--sentences must be at least 2, and --batches and --rounds at least 1.")
    options = {"device": settings.device} | (
        {"encoder": settings.encoder} if settings.encoder else {}
    )
    scenario = make_env(settings.env, recipe="fast", **options).scenarios.source
    learner, tasks = scenario.learner, scenario.stream.tasks
    examples = [example for task in tasks for example in task.train]
    random.Random(0).shuffle(examples)
    machine = f"{learner.device}, {torch.get_num_threads()} threads"
    say(f"{learner.encoder.name} on {machine}, which picks {learner.featurizer.precision}.")
    report: dict[str, Any] = {"machine": machine}

    if "inference" in settings.parts:
        bulk, single = inference(learner, examples[: settings.sentences], settings.rounds)
        report |= {"bulk": bulk, "single": single, "ceiling": ceilings(learner)}
        _show_inference(bulk, single, report["ceiling"])
        total = sum(len(task.train) + len(task.validation) + len(task.test) for task in tasks)
        reference = total / max(rates.get("transformers", 0) for rates in bulk.values())
        report["reference_encoding_seconds"] = reference
        say(f"transformers would encode all {total} sentences in {reference:.0f} s.")
    if "training" in settings.parts:
        rates = report["training"] = training(learner, examples, settings.batches)
        row = (*rates.values(), f"{rates['ours'] / rates['transformers']:.2f}")
        show_table("Sentences per second of training under paper", (*rates, "ratio"), [row])
    if "episodes" in settings.parts:
        with progress_bars() as bars:
            encode(scenario, bars)
        seconds = report["episode_seconds"] = episodes(settings.env, settings.rounds, **options)
        show_table(
            "Seconds to prepare a stream, and per warm episode",
            list(seconds),
            [list(seconds.values())],
        )
    if settings.out:
        settings.out.mkdir(parents=True, exist_ok=True)
        write_json(settings.out / "speed.json", report)


def _show_inference(
    bulk: dict[str, dict[str, float]],
    single: dict[str, dict[str, float]],
    ceiling: dict[str, float],
) -> None:
    def fastest_peer(*groups: dict[str, float]) -> float:
        return max(rates.get(name, 0) for rates in groups for name in PEERS)

    rows = []
    for precision, rates in bulk.items():
        ratio = min(rates[name] for name in OURS) / (
            fastest_peer(rates) or fastest_peer(*bulk.values())
        )
        cells = (rates.get(name) for name in (*OURS, *PEERS))
        rows.append((precision, *cells, f"{ratio:.2f}", round(ceiling[precision])))
    show_table(
        "Sentences per second. The ratio is our slower figure to the fastest peer's, at the same "
        "precision or else at any. The ceiling is in billions of operations per second.",
        ("precision", *OURS, *PEERS, "ratio", "ceiling"),
        rows,
    )
    names = ("predict", "transformers")
    show_table(
        "Milliseconds for one sentence",
        ("precision", *names),
        [
            (p, *(1000 / r[name] if name in r else None for name in names))
            for p, r in single.items()
        ],
    )
