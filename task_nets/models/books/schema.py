"""The names under which users know a classifier's classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from ....corpora import NEGATIVE, Labels, is_negative
from ...errors import ModelError


@dataclass(frozen=True)
class Schema:
    """`names` leads from each class to its relation. Merged relations have several classes.

    A class never changes its own name, and that tells the classifier whether it is negative.
    `declared` is a name of the negative class that is none of the usual ones.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    declared: str | None = None

    @cached_property
    def relations(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names.values()))

    @cached_property
    def negative(self) -> str | None:
        return next(filter(self.labels().is_negative, self.relations), None)

    def labels(self) -> Labels:
        """Leads from any spelling to a relation's name."""
        return Labels(self.relations, self.declared)

    def find(self, relation: str) -> str:
        if (name := self.labels().name(relation)) not in self.relations:
            raise ModelError(f"The model has no relation {relation!r}.")
        return name

    def declaring(self, negative: str | None) -> Schema:
        """With that name for the negative class. A relation that has it becomes negative."""
        if negative is None or self.labels().is_negative(negative):
            return self
        if self.declared is not None and self.declared == self.negative:
            raise ModelError(
                f"The model's negative class is {self.declared!r}. To call it {negative!r}, "
                "rename it."
            )
        known = self.labels().name(negative)
        merged = self.negative and known in self.relations
        return replace(self.renamed(known, str(self.negative)) if merged else self, declared=known)

    def extended(self, relations: Iterable[str]) -> tuple[Schema, dict[str, str]]:
        """The schema with these relations, and the class that takes each one's new rows."""
        names, labels, classes = dict(self.names), self.labels(), {}
        for relation in relations:
            negative = labels.is_negative(relation)
            own = (
                c for c, name in names.items() if name == relation and is_negative(c) >= negative
            )
            base = NEGATIVE if negative and not is_negative(relation) else relation
            free = (name for n in count() if (name := base + "_" * n) not in names)
            classes[relation] = next(own, None) or next(free)
            names[classes[relation]] = relation
        return replace(self, names=names), classes

    def renamed(self, old: str, new: str) -> Schema:
        """If another relation has the `new` name, in any spelling, `old` merges into it."""
        old, others = self.find(old), [name for name in self.relations if name != self.find(old)]
        new = Labels(others, self.declared).name(new)
        if old == self.negative and new in others and not self.labels().is_negative(new):
            raise ModelError(f"{old!r} is the negative class, which cannot merge into a relation.")
        declared = new if old == self.negative and not is_negative(new) else self.declared
        return Schema({c: new if name == old else name for c, name in self.names.items()}, declared)

    def of(self, classes: Iterable[str]) -> Schema:
        """Of only these classes, in their order."""
        return replace(self, names={each: self.names.get(each, each) for each in classes})
