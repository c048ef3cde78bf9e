"""Models that have several enrolments: each is the mean of their raw vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.vectors import Vectors, ids_of
from fastpsr.io.id_patterns import IdPattern, joined_on, pattern_advice
from fastpsr.io.meta_join import SPEAKER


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
        wanted = {m: joined_on(self.pattern, ids, self.name) for m, ids in self.ids.items()}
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
        models = Vectors(self.name, "models", means, list(wanted))
        for name, values in vectors.columns.items():
            if found := self.agreed(name, [[values[row] for row in chosen] for chosen in rows]):
                models = models.with_column(name, list(map(found.get, wanted)))
        return models, {own[row] for chosen in rows for row in chosen}

    def agreed(self, name: str, values: Sequence[list[str | None]]) -> dict[str, str]:
        """Each model's value, from its enrolments'. If any has several, as of a duration, none."""
        distinct = [list(dict.fromkeys(v for v in own if v is not None)) for own in values]
        for model, own in zip(self.ids, distinct, strict=True):
            if len(own) > 1 and name == SPEAKER:
                raise InputError(
                    f"the model {listed([model])} of {self.name} has enrolments of the speakers "
                    f"{listed(own, 3)}. Give each model one speaker."
                )
        if any(len(own) > 1 for own in distinct):
            return {}
        return {model: own[0] for model, own in zip(self.ids, distinct, strict=True) if own}
