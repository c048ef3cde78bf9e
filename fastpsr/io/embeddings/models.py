"""Models that have several enrolments: each is the mean of their raw vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.vectors import Vectors, ids_of
from fastpsr.io.id_patterns import IdPattern, joined_on, pattern_advice
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import Attribute


@dataclass(frozen=True)
class Enrolments:
    """The ids of each model's vectors."""

    ids: Mapping[str, list[str]]
    path: str | None
    pattern: IdPattern | None

    @property
    def name(self) -> str:
        return self.path or "the enrolments"

    def models_of(self, vectors: Vectors) -> tuple[Vectors, set[str]]:
        """The models, with any condition on which their enrolments agree; and the ids used."""
        own = ids_of(vectors)
        row_of = {id_: i for i, id_ in enumerate(joined_on(self.pattern, own, vectors.name))}
        wanted = self._joined()
        if absent := [id_ for ids in wanted.values() for id_ in ids if id_ not in row_of]:
            way = pattern_advice([absent], [own]) or "Add them, or take them off the list"
            raise InputError(
                f"{vectors.name} has no vector for {counted(len(absent), 'id')} of {self.name}: "
                f"{listed(absent, 3)}. {way}."
            )
        rows = [[row_of[id_] for id_ in ids] for ids in wanted.values()]
        means = np.empty((len(rows), vectors.values.shape[1]))
        for mean, chosen in zip(means, rows, strict=True):
            mean[:] = vectors.values[chosen].mean(axis=0, dtype=np.float64)
        columns = {
            name: self._agreed(name, [[values[row] for row in chosen] for chosen in rows])
            for name, values in vectors.columns.items()
        }
        known = {name: values for name, values in columns.items() if any(values)}
        models = Vectors(self.name, "models", means, list(wanted), known)
        return models, {own[row] for chosen in rows for row in chosen}

    def extend(self, attribute: Attribute) -> None:
        """Give the models that a table lacks the value of their enrolments, if those agree."""
        known = attribute.values
        if self.pattern:
            known = {self.pattern.find(id_): value for id_, value in known.items()}
        each = [[known.get(id_) for id_ in ids] for ids in self._joined().values()]
        for model, value in zip(self.ids, self._agreed(attribute.stem, each), strict=False):
            if value is not None:
                attribute.values.setdefault(model, value)

    def _joined(self) -> dict[str, list[str]]:
        return {model: joined_on(self.pattern, ids, self.name) for model, ids in self.ids.items()}

    def _agreed(self, name: str, values: Sequence[list[str | None]]) -> list[str | None]:
        """Each model's one value; or none at all if any has several, as of a duration."""
        distinct = [list(dict.fromkeys(v for v in own if v is not None)) for own in values]
        for model, own in zip(self.ids, distinct, strict=True):
            if len(own) > 1 and name == SPEAKER:
                raise InputError(
                    f"the model {listed([model])} of {self.name} has enrolments of the speakers "
                    f"{listed(own, 3)}. Give each model one speaker."
                )
        if any(len(own) > 1 for own in distinct):
            return []
        return [next(iter(own), None) for own in distinct]
