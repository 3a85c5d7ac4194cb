"""`continual-re benchmark speed`: our timings beside the peers', from one run."""

import random
from itertools import chain
from pathlib import Path
from typing import Any, cast, get_args

import torch

from ....corpora import Example, read_examples
from ....task_nets import RelationExtractor, SettingError, pick_device
from ...environments import encode, make_env
from ...outputs import write_json
from ...terminal import progress_bars, say, show_table
from .inference import ceilings, inference, inputs
from .options import Speed, Timing
from .saved_model import pairs, startup
from .training import episodes, training

OURS, PEERS = ("predict", "cold encoding"), ("transformers", "OpenVINO")

NEEDS = {"pairs": ("model", "documents"), "startup": ("model",)}


def speed(settings: Speed) -> None:
    if min(settings.sentences - 1, settings.batches, settings.rounds) < 1:
        raise SettingError("--sentences must be at least 2, and --batches and --rounds at least 1.")
    lacking = {p: [n for n in names if not getattr(settings, n)] for p, names in NEEDS.items()}
    parts = set(settings.parts or (part for part in get_args(Timing) if not lacking.get(part)))
    for part, names in lacking.items():
        if names and (part in parts or (part == "pairs" and settings.documents)):
            raise SettingError(f"The part {part} needs --{names[0]}.")
    machine = f"{pick_device(settings.device)}, {torch.get_num_threads()} threads"
    say(f"On {machine}.")
    report: dict[str, Any] = {"machine": machine}
    if parts & NEEDS.keys():
        report |= _of_model(settings, parts)
    if parts - NEEDS.keys():
        report |= _of_environment(settings, parts)
    if settings.out:
        settings.out.mkdir(parents=True, exist_ok=True)
        write_json(settings.out / "speed.json", report)


def _of_model(settings: Speed, parts: set[str]) -> dict[str, Any]:
    folder, report = cast(Path, settings.model), {}
    model = RelationExtractor.load(folder, settings.device, settings.encoder)
    if "pairs" in parts:
        texts: dict[str, list[Example]] = {}
        for example in read_examples(cast(Path, settings.documents), labelled=False):
            texts.setdefault(example.text, []).append(example)
        if not (sentences := list(texts.values())[: settings.sentences]):
            raise SettingError(f"{settings.documents} has no pairs.")
        examples = list(chain(*sentences))
        rates = report["pairs"] = pairs(model, examples, settings.rounds)
        report["pairs_timed"] = {"sentences": len(sentences), "pairs": len(examples)}
        best = max(each.get("transformers", 0) for each in rates.values())
        show_table(
            f"Sentences per second, over all {len(examples)} pairs of {len(sentences)}. "
            "transformers reads each sentence once, and the ratio is to its best.",
            ("precision", "predict", "transformers", "ratio"),
            [
                (p, ours := r.get("predict"), r.get("transformers"), ours and f"{ours / best:.2f}")
                for p, r in rates.items()
            ],
        )
    if "startup" in parts:
        options = ["--device", settings.device]
        options += ["--encoder", settings.encoder] if settings.encoder else []
        seconds = report["startup_seconds"] = startup(folder, options, settings.rounds)
        row = (*seconds.values(), seconds["predict"] / seconds["import torch"])
        title = "Seconds of a process that predicts one row"
        show_table(title, (*seconds, "ratio"), [[f"{each:.2f}" for each in row]])
    return report


def _of_environment(settings: Speed, parts: set[str]) -> dict[str, Any]:
    options = {"device": settings.device} | (
        {"encoder": settings.encoder} if settings.encoder else {}
    )
    scenario = make_env(settings.env, recipe="fast", **options).scenarios.source
    learner, tasks = scenario.learner, scenario.stream.tasks
    examples = [example for task in tasks for example in task.train]
    random.Random(0).shuffle(examples)
    say(f"For {learner.encoder.name}, this machine picks {learner.featurizer.precision}.")
    report: dict[str, Any] = {}

    if "inference" in parts:
        bulk, single = inference(learner, examples[: settings.sentences], settings.rounds)
        report |= {"bulk": bulk, "single": single, "ceiling": ceilings(learner)}
        _show_inference(bulk, single, report["ceiling"])
        total = sum(len(task.train) + len(task.validation) + len(task.test) for task in tasks)
        reference = total / max(rates.get("transformers", 0) for rates in bulk.values())
        report["reference_encoding_seconds"] = reference
        say(f"transformers would encode all {total} sentences in {reference:.0f} s.")
    if "inputs" in parts:
        found = report["inputs"] = inputs(learner, examples[: settings.sentences], settings.rounds)
        show_table(
            "Sentences per second of encoding, with one pair each",
            ("precision", "shared", "prompt", "ratio"),
            [(p, *r.values(), f"{r['shared'] / r['prompt']:.2f}") for p, r in found.items()],
        )
    if "training" in parts:
        rates = report["training"] = training(learner, examples, settings.batches)
        row = (*rates.values(), f"{rates['ours'] / rates['transformers']:.2f}")
        show_table("Sentences per second of training under paper", (*rates, "ratio"), [row])
    if "episodes" in parts:
        with progress_bars() as bars:
            encode(scenario, bars)
        seconds = report["episode_seconds"] = episodes(settings.env, settings.rounds, **options)
        show_table(
            "Seconds to prepare a stream, and per warm episode",
            list(seconds),
            [list(seconds.values())],
        )
    return report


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
