"""A saved model as a spaCy pipeline component.

spaCy imports this in every program, as an entry point, so the model's own imports wait.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

if TYPE_CHECKING:
    from ...task_nets.models.model import Model


@dataclass(eq=False)
class RelationComponent:
    """Fills `doc._.relations` with the triples among `doc.ents`, as `Model.extract` gives them.

    `skipped` counts what is passed over, by its reason.
    """

    nlp: Language
    folder: str
    min_score: float | None
    encoder: str | None
    device: str
    skipped: Counter[str] = field(default_factory=Counter)

    @cached_property
    def model(self) -> Model:
        """Loaded late, since a pipeline on disk has its own copy and may lack the first folder."""
        from .commands import load

        return load(Path(self.folder), self.encoder, self.device)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            yield from self._annotated(batch)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self.model.save(path, overwrite=True)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self.folder = str(Path(path).resolve())
        vars(self).pop("model", None)
        return self

    def _annotated(self, docs: list[Doc]) -> list[Doc]:
        from ...corpora import Document, as_entities

        typed = self.model.knows_types(self._entity_types())
        documents, types = [], {}
        for number, doc in enumerate(docs):
            text, doc._.relations = doc.text, []
            entities = as_entities(text, (span for span in doc.ents if span.text.strip()))
            types |= {(number, each.start): each.type for each in entities}
            entities = entities if typed else [replace(each, type=None) for each in entities]
            split = doc.has_annotation("SENT_START")
            sentences = [(s.start_char, s.end_char) for s in doc.sents] if split else None
            documents.append(Document(text, entities, id=number, sentences=sentences))
        for found in self.model.extract(documents, min_score=self.min_score, skipped=self.skipped):
            number = found.pop("document")
            found |= {f"{r}_type": types[number, found[f"{r}_start"]] for r in ("head", "tail")}
            docs[number]._.relations.append(found)
        return docs

    def _entity_types(self) -> Iterator[str]:
        for name, component in self.nlp.pipeline:
            if "doc.ents" in self.nlp.get_pipe_meta(name).assigns:
                yield from getattr(component, "labels", ())


@Language.factory(
    "continual_re",
    default_config={"min_score": None, "encoder": None, "device": "auto"},
    requires=["doc.ents"],
    assigns=["doc._.relations"],
)
def make_component(
    nlp: Language, name: str, model: str, min_score: float | None, encoder: str | None, device: str
) -> Any:
    if not Doc.has_extension("relations"):
        Doc.set_extension("relations", default=None)
    return RelationComponent(nlp, model, min_score, encoder, device)
