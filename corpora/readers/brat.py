"""brat's standoff annotations: a ``.ann`` file beside each ``.txt``."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..documents.document import Document, Entity, Relation
from ..errors import DataError
from ..example import BadRow
from ..mentions import reconcile, same_name, stripped
from .opening import Text, open_bytes
from .records import Record, Records

_ENTITY = re.compile(r"(T\S*)\s+(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\s(.*))?")
_RELATION = re.compile(r"R\S*\s+(\S+)\s+(\S+?):(\S+)\s+(\S+?):(\S+)(?:\t.*)?")
_TRIGGER = re.compile(r"E\S*\s+\S+:(\S+).*")
_PASSED_OVER = {"A": "attributes", "M": "attributes", "N": "normalisations", "#": "notes"}


def is_brat(path: str) -> bool:
    """Whether ``path`` is a folder, a ``.ann`` file, or a ``.txt`` file with one beside it."""
    file = Path(path)
    beside = file.suffix == ".txt" and file.with_suffix(".ann").is_file()
    return beside or file.suffix == ".ann" or file.is_dir()


def read_brat(path: str, encoding: str | None, skipped: Counter[str]) -> Records:
    """The document at ``path``, or all those under it. One without annotations is raw text."""
    files = [Path(path)]
    if folder := files[0].is_dir():
        found = itertools.chain(files[0].rglob("*.txt"), files[0].rglob("*.ann"))
        # Hidden files are a system's or an editor's copies, such as macOS's `._a.txt`.
        files = sorted(
            file
            for file in found
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
        if not files:
            raise DataError(f"cannot read {path}: it is a folder with no .txt or .ann files")
    for file in dict.fromkeys(file.with_suffix(".txt") for file in files):
        try:
            document = _document(file, encoding, skipped)
        except DataError as error:
            if not folder:
                raise
            yield BadRow({"document": str(file)}, str(error))
        else:
            yield Record(str(file), document, layout="brat")


def _document(file: Path, encoding: str | None, skipped: Counter[str]) -> Document:
    notes = file.with_suffix(".ann")
    text = _read(file, encoding)
    lines = re.split(r"\r\n|\r|\n", _read(notes, encoding)) if notes.exists() else []
    entities: dict[str, Entity] = {}
    links: list[tuple[str, str, str]] = []
    triggers = set()
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if match := _ENTITY.fullmatch(line):
                entities[match[1]] = _entity(text, match)
            elif line.startswith("*") or _RELATION.fullmatch(line):
                links.extend(_links(line))
            elif match := _TRIGGER.fullmatch(line):
                triggers.add(match[1])
                skipped["brat events"] += 1
            elif line[:1] in _PASSED_OVER:
                skipped[f"brat {_PASSED_OVER[line[0]]}"] += 1
            elif line:
                raise DataError(f"this is not a brat annotation: {line[:60]!r}")
        except DataError as error:
            raise DataError(f"{notes}, line {number}: {error}") from None
    if not entities and not links:
        return Document(text, id=str(file), origin=str(file))
    # An event's trigger is a word such as "moving", and no entity unless a relation says so.
    unused = triggers - {name for link in links for name in link[:2]}
    index = {name: at for at, name in enumerate(n for n in entities if n not in unused)}
    relations = [Relation(index[h], index[t], r) for h, t, r in links if h in index and t in index]
    if lost := len(links) - len(relations):
        skipped["relations to an event or to a missing entity"] += lost
    return Document(text, [entities[name] for name in index], relations, str(file), str(file))


def _read(path: Path, encoding: str | None) -> str:
    with open_bytes(str(path)) as file:
        return Text(file, str(path), encoding).whole()


def _entity(text: str, line: re.Match[str]) -> Entity:
    """A span in several pieces runs from the start of the first to the end of the last."""
    pieces = [(int(start), int(end)) for start, end in map(str.split, line[3].split(";"))]
    if not (name := line[4]) or same_name(" ".join(text[a:b] for a, b in pieces), name):
        spans = [stripped(text, piece, "entity") for piece in pieces]
    elif len(pieces) == 1:
        spans = [reconcile(text, name, pieces[0], "entity")]
    else:
        # The name is the pieces with a space between them, so their lengths cut it up again.
        starts = itertools.accumulate((end - start + 1 for start, end in pieces), initial=0)
        spans = [
            reconcile(text, name[at : at + end - start], (start, end), "entity")
            for at, (start, end) in zip(starts, pieces, strict=False)
        ]
    return Entity(min(start for start, _ in spans), max(end for _, end in spans), line[2], line[1])


def _links(line: str) -> Iterator[tuple[str, str, str]]:
    if match := _RELATION.fullmatch(line):
        label, role, head, other_role, tail = match.groups()
        swapped = (role.lower(), other_role.lower()) == ("arg2", "arg1")
        yield (tail, head, label) if swapped else (head, tail, label)
    else:
        # An equivalence holds between all of its members, both ways.
        words = line.split()
        yield from ((head, tail, words[1]) for head, tail in itertools.permutations(words[2:], 2))
