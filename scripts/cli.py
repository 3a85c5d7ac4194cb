"""The `continual-re` command."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import tyro

from ..corpora import ContinualREError
from .benchmarks import options as benchmarks
from .benchmarks.documents.options import Documents
from .benchmarks.gpu.options import Gpu
from .benchmarks.speed import options as timings
from .models import options as models
from .models.extract_options import Extract
from .train.options import Train

# This command, for a benchmark that runs it in a process of its own.
PROGRAM = (sys.executable, "-m", str(__package__))
# Each command's settings, and the "module:function" that runs it. Importing that loads torch.
COMMANDS: dict[str, tuple[type, str]] = {
    "train": (Train, "train.command:train"),
    "learn": (models.Learn, "models.commands:learn"),
    "predict": (models.Predict, "models.commands:predict"),
    "extract": (Extract, "models.extract:extract"),
    "evaluate": (models.Evaluate, "models.commands:evaluate"),
    "info": (models.Info, "models.info:info"),
    "rename": (models.Rename, "models.commands:rename"),
    "forget": (models.Forget, "models.commands:forget"),
    "undo": (models.Undo, "models.commands:undo"),
    "cache": (models.Cache, "models.cache_command:cache"),
}
BENCHMARKS: dict[str, tuple[type, str]] = {
    "continual": (benchmarks.Continual, "benchmarks.continual.command:continual"),
    "agents": (benchmarks.CompareAgents, "benchmarks.agents.command:compare_agents"),
    "few-shot": (benchmarks.FewShot, "benchmarks.few_shot.command:few_shot"),
    "documents": (Documents, "benchmarks.documents.command:documents"),
    "updates": (benchmarks.Updates, "benchmarks.updates:updates"),
    "speed": (timings.Speed, "benchmarks.speed.command:speed"),
    "scale": (timings.Scale, "benchmarks.scale:scale"),
    "gpu": (Gpu, "benchmarks.gpu.command:gpu"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Expected failures print one message."""
    try:
        settings = _parse(list(sys.argv[1:] if arguments is None else arguments))
        runners = dict((COMMANDS | BENCHMARKS).values())
        module, function = runners[type(settings)].split(":")
        getattr(import_module(f".{module}", __package__), function)(settings)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ContinualREError, OSError) as error:
        from .terminal import printable

        print(f"continual-re: {printable(str(error), lines=True)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("continual-re: interrupted.", file=sys.stderr)
        return 130
    return 0


def _parse(arguments: list[str]) -> Any:
    def benchmark() -> None:
        """Published tables, and timings: see `continual-re benchmark --help`."""

    program, table, more = "continual-re", COMMANDS, {"benchmark": benchmark}
    if arguments[:1] == ["benchmark"]:
        program, table, more, arguments = f"{program} benchmark", BENCHMARKS, {}, arguments[1:]
    settings = tyro.extras.subcommand_cli_from_dict(
        {name: settings for name, (settings, _) in table.items()} | more,
        prog=program,
        description="Learn new relations between entities, without old data or forgetting.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    if isinstance(settings, Train):
        flags = (each[2:].partition("=")[0] for each in arguments if each.startswith("--"))
        return replace(settings, typed=tuple(flag.replace("-", "_") for flag in flags))
    return settings
