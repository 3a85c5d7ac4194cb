"""`continual-re benchmark gpu`: CUDA's results against the CPU's, and its speed."""

import tempfile
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from ....task_nets import SettingError, TrainingError, pick_device
from ...outputs import write_json
from ...terminal import say, show_table
from . import agreement
from .options import Gpu
from .paper_peer import PAPER
from .timings import Bench, Timing
from .workload import Shape, random_bert


@dataclass(frozen=True)
class Size:
    checked: int
    encoded: int
    steps: int
    paper: Shape
    search: Shape
    epochs: int


FULL = Size(128, 16_384, 64, Shape(3, 4, 40), Shape(10, 8, 200), PAPER.epochs)
SMALL = Size(8, 20, 1, Shape(2, 2, 4), Shape(2, 2, 8), 1)


def gpu(settings: Gpu) -> None:
    device, parts = pick_device(settings.device), settings.parts
    if device.type != "cuda":
        raise SettingError("This needs a CUDA device. `benchmark speed` times a CPU.")
    if settings.rounds < 1:
        raise SettingError(f"--rounds must be at least 1, not {settings.rounds}.")
    if settings.out:
        settings.out.mkdir(parents=True, exist_ok=True)
    size = SMALL if settings.small else FULL
    checks: list[agreement.Check] = []
    timings: list[Timing] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        small = random_bert(Path(folder, "small"), base=False)
        encoder = small if settings.small else random_bert(Path(folder, "base"), base=True)
        machine = {
            "gpu": torch.cuda.get_device_name(device),
            "precision": agreement.usual_precision(encoder, device),
            "threads": torch.get_num_threads(),
            "encoder": f"{len(encoder.layers)} random layers of width {encoder.width}",
        } | {name: version(name) for name in ("torch", "transformers")}
        say(", ".join(f"{name}: {value}" for name, value in machine.items()))
        if "features" in parts:
            checks += agreement.features(encoder, device, size.checked)
        for recipe in settings.recipes if "answers" in parts else ():
            checks += agreement.answers(small, device, recipe)
        _show_checks(checks)
        bench = Bench(encoder, device, settings.rounds)
        if "encoding" in parts:
            timings += bench.encoding(size.encoded)
        if "training" in parts:
            timings += bench.training(size.steps)
        if "episodes" in parts:
            timings += bench.episodes(size.paper, size.search, size.epochs)
        _show_timings(timings)
    if settings.out:
        report = {
            "machine": machine,
            "checks": [asdict(check) | {"passed": check.passed} for check in checks],
            "timings": [asdict(timing) | {"ratio": timing.ratio} for timing in timings],
        }
        write_json(settings.out / "gpu.json", report)
    if failed := [check.name for check in checks if not check.passed]:
        raise TrainingError(f"CUDA disagrees with the CPU in: {'; '.join(failed)}.")


def _show_checks(checks: list[agreement.Check]) -> None:
    rows = [
        (c.name, f"{c.difference:.4f}", str(c.limit), "ok" if c.passed else "FAILED")
        for c in checks
    ]
    if rows:
        show_table("CUDA against the CPU in float32", ("check", "difference", "limit", ""), rows)


def _show_timings(timings: list[Timing]) -> None:
    def row(each: Timing) -> tuple[object, ...]:
        spans = (seconds and 1000 * seconds for seconds in (each.ours, each.transformers))
        verdict = each.target and each.ratio and ("met" if each.ratio >= each.target else "missed")
        target = each.target and f"{each.target:g}, {verdict}"
        return each.name, each.units, *spans, each.ratio and f"{each.ratio:.2f}", target

    if timings:
        header = ("work", "count", "ours", "transformers", "ratio", "target")
        show_table("Milliseconds in all", header, map(row, timings))
