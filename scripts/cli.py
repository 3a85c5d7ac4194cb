"""The `continual-re` command."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import tyro

from ..corpora import ContinualREError
from . import commands

# Each command's settings, and the "module:function" that runs it. Importing that loads torch.
COMMANDS: dict[str, tuple[type, str]] = {
    "train": (commands.Train, "train:train"),
    "learn": (commands.Learn, "model_commands:learn"),
    "predict": (commands.Predict, "model_commands:predict"),
    "evaluate": (commands.Evaluate, "model_commands:evaluate"),
    "forget": (commands.Forget, "model_commands:forget"),
    "undo": (commands.Undo, "model_commands:undo"),
    "cache": (commands.Cache, "cache_command:cache"),
}
BENCHMARKS: dict[str, tuple[type, str]] = {
    "continual": (commands.Continual, "continual:continual"),
    "agents": (commands.CompareAgents, "compare_agents:compare_agents"),
    "few-shot": (commands.FewShot, "few_shot:few_shot"),
    "updates": (commands.Updates, "updates:updates"),
    "speed": (commands.Speed, "speed:speed"),
    "scale": (commands.Scale, "scale:scale"),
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
    return tyro.extras.subcommand_cli_from_dict(
        {name: settings for name, (settings, _) in table.items()} | more,
        prog=program,
        description="Learn new relations between entities, without old data or forgetting.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
