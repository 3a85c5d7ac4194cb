"""`continual-re extract`."""

import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich.progress import Progress

from ...corpora import BadRow, DataError, Document, read_documents, write_triples
from ...task_nets import SettingError
from ...task_nets.extraction.tagger import DEFAULT_TAGGER
from ..terminal import printable, progress_bars
from .commands import load, reading_options
from .extract_options import Extract


def extract(settings: Extract) -> None:
    if not settings.files:
        raise SettingError("Name at least one file, or - for standard input.")
    reading, bars, errors = reading_options(settings), progress_bars(), 0
    model = load(settings.model, settings.encoder, settings.device)

    def report(error: str) -> None:
        nonlocal errors
        errors += 1
        print(printable(error), file=sys.stderr)

    triples = model.extract(
        _counted(_documents(settings.files, reading), bars, "documents read"),
        ner=settings.ner or DEFAULT_TAGGER,
        min_score=settings.min_score,
        skipped=reading["skipped"],
        on_error=report,
    )
    if not (shown := sys.stdout.isatty()) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with bars:
        output = _Terminal() if shown else sys.stdout
        write_triples(_counted(triples, bars, "triples"), output, settings.output_format)
    for reason, count in reading["skipped"].items():
        print(f"Passed over {printable(reason)}: {count}", file=sys.stderr)
    if errors:
        raise DataError(f"Documents with an error, named above: {errors}. The others are done.")


class _Terminal(io.StringIO):
    """Standard output, where a text's control characters would be obeyed."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text.removeprefix("\ufeff"), lines=True))


def _documents(files: Iterable[Path], reading: dict[str, Any]) -> Iterator[Document | BadRow]:
    for file in files:
        try:
            yield from read_documents(file, **reading)
        except DataError as error:
            yield BadRow({}, str(error))


def _counted[Item](items: Iterable[Item], bars: Progress, what: str) -> Iterator[Item]:
    bar, count = bars.add_task(what, total=None), 0
    for count, item in enumerate(items, 1):
        bars.update(bar, completed=count)
        yield item
    bars.update(bar, total=count, completed=count)
