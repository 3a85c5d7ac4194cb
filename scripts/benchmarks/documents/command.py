"""`continual-re benchmark documents`: from annotated documents to triples, on CoNLL04."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from ....corpora import BadRow, DataError, Document, read_documents
from ....corpora.folders import data_folder
from ....task_nets import RelationExtractor, SettingError, pick_device
from ....task_nets.extraction.tagger import DEFAULT_TAGGER, Tagger
from ...outputs import write_json
from ...terminal import say, show_table
from ..parts import parts_in
from .costs import memory, times
from .options import Documents
from .raw_text import raw_text
from .teaching import Figures, Teaching

TITLES = {
    "batches": "All pairs of the given entities. % kept is what the first stage leaves to prompts.",
    "schema": "A growing schema, where a relation's earlier pairs were negative or left out",
    "text": "From raw text, with exact spans",
    "time": "From raw text, once the models are loaded",
    "memory": "The extract command, on given entities",
}


def documents(settings: Documents) -> None:
    if (folder := settings.data or data_folder("conll04")) is None:
        raise DataError(
            "Set CONTINUAL_RE_DATA to a folder whose conll04/ has train.json, dev.json and "
            "test.json in SpERT's layout, or give such a folder as --data."
        )
    if min(settings.memory_documents, default=0) < 1:
        raise SettingError("--memory-documents takes numbers from 1.")
    train, scored = (_read(folder / f"{name}.json") for name in ("train", settings.split))
    teaching, saved = Teaching(settings, train, scored), settings.out / "model"
    tagger = Tagger(settings.ner or DEFAULT_TAGGER, pick_device(settings.device))

    def teach() -> bool:
        teaching.in_batches.save(saved, overwrite=True)
        return True

    def model() -> RelationExtractor:
        """As a user has it: from its folder, with nothing encoded in advance."""
        return RelationExtractor.load(saved, settings.device)

    work: dict[str, Callable[[], Figures]] = {
        "batches": teaching.full_schema,
        "schema": teaching.growing_schema,
        "text": lambda: raw_text(model(), scored, tagger),
        "time": lambda: times(model(), scored, tagger),
        "memory": lambda: memory(settings, train),
    }
    same = asdict(settings) | {"out": None, "parts": None, "data": folder.resolve()}
    with parts_in(settings.out, same) as parts:
        say(
            f"{len(train)} documents to learn from, and {len(scored)} of {settings.split} to score."
        )
        if {"batches", "text", "time"} & set(settings.parts):
            parts.get("model", teach)
        for part in settings.parts:
            rows = parts.get(part, work[part])
            show_table(TITLES[part], list(rows[0]), [list(row.values()) for row in rows])
            if part == "text":
                given, split, found, raw = (row["F1"] for row in rows[:4])
                say(
                    f"Of the {given - raw:.1f} points lost, {split - raw:.1f} are the tagger's: "
                    f"{split - found:.1f} by the entities that it misses, and {found - raw:.1f} by "
                    "those that it adds and by its types."
                )
            finished = {name: parts.finished[name] for name in work if name in parts.finished}
            write_json(settings.out / "documents.json", finished)


def _read(path: Path) -> list[Document]:
    found = []
    for each in read_documents(path):
        if isinstance(each, BadRow):
            raise DataError(each.error)
        found.append(each)
    if not any(each.relations for each in found):
        raise DataError(f"{path} has no annotated relation.")
    return found
