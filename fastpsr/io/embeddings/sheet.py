"""One system's embeddings among the other sheets: a matrix whose cells are made on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fastpsr.engine.columns import Constant
from fastpsr.engine.pairs import Pairs, Unfolded
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError
from fastpsr.io.embeddings.sides import ScoredSet
from fastpsr.io.embeddings.vectors import ids_of
from fastpsr.io.formats.matrices import Matrices, MatrixSheet
from fastpsr.io.sheets import Roles
from fastpsr.trials.matrices import IDS
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.scoring import Scoring
from fastpsr.trials.speakers import SIDES


class EmbeddingSheet(MatrixSheet):
    """It scores the trials of any other sheet. Alone, its trials are all the pairs of `ids`."""

    format = "matrix"
    has_arrays = True
    has_layout = False
    suffix = ""  # of its quality measures' names, where several systems have such
    enrolled: Mapping[str, Sequence[str]] = {}  # each model's ids, where a test could be among them

    def __init__(
        self,
        name: str,
        sides: tuple[ScoredSet, ScoredSet],
        scoring: Scoring,
        ids: list[list[str]],
        *,
        is_one_set: bool,
    ) -> None:
        shape = len(ids[0]), len(ids[1])
        super().__init__(None, name, "embeddings", Matrices(shape, ids))
        self.sides = sides
        self.pairs = Pairs(shape, is_upper=is_one_set)
        self.names = [*IDS, "score"]
        self.roles = Roles(("score",), SIDES, IDS)
        self.recorded = {"score": (Meaning(scoring=scoring),)}
        self.is_ndx = False

    def suits(self, ending: str) -> bool:
        return ending == ".npy"

    def check_needs_no_ids(self) -> None:
        if self.ids != [ids_of(side.vectors) for side in self.sides]:
            raise InputError(
                f"only some vectors of {self.name} are scored, and an .npy matrix has no ids to "
                "say which. Use --format bosaris, or end the output's name in .tsv or .h5."
            )

    def with_every_cell(self, table: Table) -> Table:
        if not self.pairs.is_upper:
            return table
        side, keep = self.matrices.shape[0], table.keep or Constant(True, table.scores.shape)
        cells = Unfolded(table.scores, side)
        return replace(Table(table.origin, cells, False), keep=Unfolded(keep, side))
