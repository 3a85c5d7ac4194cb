"""Timing a saved model as its users meet it: on whole sentences, and from the command line."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from ....corpora import Example
from ....task_nets import RelationExtractor
from ....task_nets.encoders.reference_sentences import REFERENCE_SENTENCES
from ...cli import PROGRAM
from ...train.estimate import seconds_of
from .inference import Work, best_of, floating_precisions
from .peers import BATCH, bare_sentences, can_quantize, transformers_peer


def pairs(
    model: RelationExtractor, examples: Sequence[Example], rounds: int
) -> dict[str, dict[str, float]]:
    """Sentences per second, from text, by precision and then by contender.

    We answer for every pair. transformers only reads each sentence, once and without a prompt.
    """
    encoder, device = model.learner.encoder, model.learner.device
    contenders: dict[tuple[str, str], Work] = {
        (model.learner.featurizer.precision, "predict"): model.predict
    }
    for precision in [*floating_precisions(device), *["int8"] * can_quantize(device)]:
        peer = transformers_peer(encoder, device, precision)
        contenders[precision, "transformers"] = lambda rows, peer=peer: peer(
            bare_sentences(encoder, rows)
        )
    for work in contenders.values():
        work(examples[:BATCH])
    count = len({example.text for example in examples})
    return best_of(
        contenders, lambda work: count / seconds_of(partial(work, examples), device), rounds
    )


def startup(model: Path, options: Sequence[str], rounds: int) -> dict[str, float]:
    """Seconds of a whole process. `options` are for `predict`, which is first run once untimed."""

    def seconds(command: Sequence[str | Path]) -> float:
        run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
        return seconds_of(run, torch.device("cpu"))

    with tempfile.TemporaryDirectory() as folder:
        row, example = Path(folder, "row.jsonl"), REFERENCE_SENTENCES[0]
        row.write_text(json.dumps({n: getattr(example, n) for n in ("text", "head", "tail")}))
        commands = {
            "predict": [*PROGRAM, "predict", model, row, *options],
            "import torch": [sys.executable, "-c", "import torch"],
        }
        seconds(commands["predict"])
        turns = [{name: seconds(each) for name, each in commands.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in commands}
