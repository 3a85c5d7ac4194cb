"""`continual-re info`: what a saved model knows. It needs no encoder."""

import json
from pathlib import Path
from typing import Any

from ...task_nets.models import folder as model_folder
from ...task_nets.models.scores.scoring import Scoring
from ..terminal import counted, printable, say, show_table
from .options import Info

SCORES = ("held_out", "precision", "recall", "f1")


def info(settings: Info) -> None:
    found = _described(settings.model)
    if settings.json:
        print(json.dumps(found, indent=1))
        return
    show_table(
        f"{len(found['relations'])} relations, with their latest scores on held-out rows",
        ("relation", "rows", "held out", "precision", "recall", "F1"),
        [(name, *map(each.get, ("rows", *SCORES))) for name, each in found["relations"].items()],
    )
    facts = {
        "Negative class": found["negative_class"] or "none",
        "Entity types": ", ".join(found["entity_types"]) or "none",
        "Encoder": (found["encoder"] or {"name": "word vectors"})["name"],
        "Recipe": (found["recipe"] or {"name": found["method"]})["name"],
    }
    for name, value in facts.items():
        say(f"{name}: {printable(value)}")
    if found["history"]:
        events = [(number, _told(e)) for number, e in enumerate(found["history"], start=1)]
        show_table("History", ("", "update"), events)


def _described(folder: Path) -> dict[str, Any]:
    saved = model_folder.read(folder)
    books, relations = Scoring.restored(saved.description, saved.tensors).books, {}
    for name, relation in books.schema.names.items():
        own = relations.setdefault(relation, {"rows": 0, **books.scores.get(relation, {})})
        own["rows"] += books.rows[name]
    return {
        "relations": relations,
        "negative_class": books.schema.negative,
        "entity_types": sorted(books.types.known),
        **{key: saved.description.get(key) for key in ("method", "encoder", "recipe")},
        "history": books.history,
    }


def _told(event: dict[str, Any]) -> str:
    match event:
        case {"action": "rename", "relation": old, "to": new}:
            return f"renamed {old} to {new}"
        case {"action": "merge", "relation": old, "to": new}:
            return f"merged {old} into {new}"
        case {"action": "forget", "relations": names}:
            return f"forgot {', '.join(names)}"
    corrections = f", correcting {event['corrections']:,}" if event["corrections"] else ""
    new = f"; new: {', '.join(event['new'])}" if event["new"] else ""
    return f"learned {counted(event['rows'], 'row')}{corrections}{new}"
