"""A labelled set of trials, wherever it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Array
from fastpsr.engine.arrays import as_column, one_each
from fastpsr.engine.columns import Column, Computed, as_floats, pieces, width
from fastpsr.engine.counts import count_trials, find_marked
from fastpsr.engine.fields import Field
from fastpsr.engine.tables import Origin, Source, Table
from fastpsr.errors import InputError, MissingTrials, counted, listed, option
from fastpsr.support.checks import check_same_index, whole
from fastpsr.trials.conditions import as_names
from fastpsr.trials.filters import clauses_of, where
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.matrices import MaskName, matrix_table
from fastpsr.trials.meaning import EVERY_CELL, MOST_SYSTEMS, Meaning, named_by_columns
from fastpsr.trials.measures import numbers_of
from fastpsr.trials.provenance import Action, Provenance, Step
from fastpsr.trials.speakers import SIDES
from fastpsr.trials.weighting import equalize, rebalance

if TYPE_CHECKING:
    from fastpsr.loading.gather import Trials

_WEIGHT_RANGE = (1e-100, 1e100)  # so that a product of two sums of weights is a normal float


class Scores:
    """The scores of target and non-target trials. Higher means target.

    Arrays, memmaps and h5py datasets are read where they are, a block at a time, and are never
    modified. `from_labels` takes a label for each row, `from_embeddings` makes the scores, and
    `fastpsr.load` reads files.

    Parameters
    ----------
    tar, non : array_like
        Each class's scores, of shape (n,), or (n, systems) for up to 256 systems to fuse.

    Attributes
    ----------
    n_tar, n_non : int
        The numbers of targets and non-targets that count: not filtered out, nor of weight 0.
    n_systems : int
        How many scores each trial has.
    weighted : bool
        Whether the trials have weights.

    Raises
    ------
    InputError
        If a class is empty or not numeric, or the two differ in their number of systems.

    Examples
    --------
    >>> Scores([2.5, 0.1], [-1.0, 0.3, -4.2])
    <Scores: 2 targets, 3 non-targets, 1 system>
    """

    n_tar: int
    n_non: int
    n_systems: int
    weighted: bool
    _provenance = Provenance()

    def __init__(self, tar: ArrayLike, non: ArrayLike) -> None:
        self._hold(
            [
                Table(Origin("tar"), as_column(tar, "tar"), True),
                Table(Origin("non"), as_column(non, "non"), False),
            ]
        )
        names = [[each.name for each in named_by_columns(part)] for part in (tar, non)]
        if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
            raise InputError(
                f"tar has the columns {listed(names[0])}, and non {listed(names[1])}. Give them in "
                "the same order."
            )
        if names[0] == names[1]:
            self._provenance = Provenance(named_by_columns(tar))

    @classmethod
    def from_labels(
        cls,
        s: ArrayLike,
        labels: ArrayLike,
        weights: ArrayLike | None = None,
        speakers: tuple[ArrayLike, ArrayLike] | None = None,
        *,
        conditions: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Scores with a label for each row.

        Parameters
        ----------
        s : array_like
            The scores, of shape (n,) or (n, systems).
        labels : array_like
            True/False, 1/0, 1/-1, or words like "target" and "nontarget".
        weights : array_like, optional
            A trial of weight 2 counts as two in every mean, and one of weight 0 is left out.
        speakers : pair of array_like, optional
            (enrolment speakers, test speakers), for intervals and cross-validation. They are kept
            as the conditions `enrol_speaker` and `test_speaker`.
        conditions : mapping of str to array_like, optional
            Further columns, such as gender or duration.

        Returns
        -------
        Scores
            The trials, in the order of the rows.

        Raises
        ------
        InputError
            If the lengths or the indexes of pandas objects differ, a label is unknown, a class is
            empty, or a weight is neither 0 nor from 1e-100 to 1e100.

        Examples
        --------
        >>> Scores.from_labels([2.5, -1.0, 0.3], ["target", "nontarget", "nontarget"])
        <Scores: 1 target, 2 non-targets, 1 system>
        """
        scores = as_column(s, "scores")
        named = dict(conditions if conditions is not None else {})
        if speakers is not None:
            if len(speakers) != 2:
                raise InputError("speakers must be a pair: (enrolment speakers, test speakers).")
            named |= dict(zip(SIDES, speakers, strict=True))
        check_same_index({"the scores": s, "the labels": labels, "the weights": weights} | named)
        column = one_each(as_column(labels, "labels", numeric=False), scores, "labels")
        fields = {"label": Field.of("label", column)} | as_fields(named, scores)
        table = Table(Origin("the scores"), scores, False, fields=fields)
        if weights is not None:
            table = _weigh(table, one_each(as_column(weights, "weights"), scores, "weights"))
        return cls._of([Vocabulary().label(table, column)], Provenance(named_by_columns(s)))

    @classmethod
    def from_matrix(
        cls,
        scores: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        speakers: tuple[ArrayLike, ArrayLike] | None = None,
        mask: ArrayLike | MaskName | None = None,
    ) -> Self:
        """The scores of every model against every segment, read where they are.

        Parameters
        ----------
        scores : array_like
            Of shape (models, segments).
        labels : array_like, optional
            Of the same shape: True/False, 1/0, 1/-1, or words like "target". Without them, a
            trial is a target if its two speakers are the same.
        speakers : pair of array_like, optional
            (the speaker of each row, the speaker of each column). They are kept as the conditions
            `enrol_speaker` and `test_speaker`.
        mask : array_like or {"upper", "off-diagonal", "all"}, optional
            True for the cells that are trials; the others may hold anything. For one set against
            itself, "upper" leaves out the diagonal and the mirrored half, and "off-diagonal"
            only the diagonal. A symmetric matrix needs one of those, or "all".

        Returns
        -------
        Scores
            The trials, row after row. Their ids, `enrol` and `test`, are a pandas frame's index
            and columns, or else the numbers of their row and column, from 0.

        Raises
        ------
        InputError
            If the shapes or the frames' ids differ, a label is unknown, or a class is empty.

        Examples
        --------
        >>> cosines = [[1.0, 0.8, 0.1], [0.8, 1.0, 0.3], [0.1, 0.3, 1.0]]
        >>> who = ["ann", "ann", "bob"]
        >>> Scores.from_matrix(cosines, speakers=(who, who), mask="upper")
        <Scores: 1 target, 2 non-targets, 1 system>
        """
        return cls._of([matrix_table(scores, labels, speakers, mask)], Provenance())

    @classmethod
    def from_embeddings(
        cls,
        x: Any,
        test: Any = None,
        *,
        speakers: Any = None,
        ids: Any = None,
        trials: Any = None,
        paired: bool = False,
        enrolments: Any = None,
        tests: Literal["models", "vectors"] | None = None,
        backend: Any = None,
        centre: Any = None,
        cohort: Any = None,
        top: int | None = None,
        conditions: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
    ) -> "Scores":
        """Cosines, or a back end's scores, which are made afresh in each pass and never stored.

        Parameters
        ----------
        x : array_like, mapping, data frame or path
            The vectors: an array or a tensor of shape (n, dimensions), a mapping from ids, or a
            Kaldi ark or scp, .npy, .npz, HDF5 or Parquet file. Alone, they give each pair once.
        test : optional
            A second set, in any of those forms. Each of `x` is then scored against each of these.
        speakers : array_like, mapping or path, optional
            Each vector's speaker, in order or by id, as in Kaldi's utt2spk; for two sets in order,
            a pair. A trial is a target if its two speakers are the same.
        ids : array_like or path, optional
            The ids of vectors that have none; for two sets, a pair. By default the rows' numbers.
        trials : sequence, data frame or path, optional
            The only trials to score: rows of (enrolment id, test id), perhaps with a label,
            which is then used instead of comparing the speakers.
        paired : bool, default False
            Score row k of `x` against row k of `test`, and nothing else. `trials` may then be a
            vector of labels.
        enrolments : mapping or path, optional
            The ids in `x` of each model, as in Kaldi's spk2utt. A model is the mean of those
            vectors, which PLDA weighs by their count.
            Without `test` or `trials`, the tests are the vectors that enrol no model.
            For two sets, a pair makes models of the tests too.
        tests : {"models", "vectors"}, optional
            What the test ids of `trials` name, where an id could be either. Without `trials`,
            "models" scores each pair of models.
        backend : Backend, path or list of them, optional
            A trained back end, in place of plain cosines. A list gives a system for each. It has
            its own mean and cohort, so it takes no `centre`, `cohort` or `top`.
        centre : optional
            A vector to subtract from every embedding first, or a set of vectors whose mean is used.
        cohort : optional
            Impostors' vectors, for S-norm: the score is ½·((s - μe)/σe + (s - μt)/σt), where μ and
            σ are the mean and standard deviation of a side's cosines with the cohort.
        top : int, optional
            Use only each side's `top` highest of those cosines, for adaptive S-norm.
        conditions : mapping of str to array_like, optional
            Further values for each vector, given as `speakers` is. A condition X gives the trials
            `enrol_X`, `test_X` and `same_X`, and for numbers `min_X` and `max_X`.
        allow_missing : bool, default False
            Leave out, with a warning, the `trials` of an id that has no vector or, among all
            pairs, the vectors that `speakers` lacks.

        Returns
        -------
        Scores
            The trials, row after row or in the order of `trials`. Each vector's `length`, and its
            `cohort_mean` μ, are conditions too, as in `min_length`. So are a model's `count` of
            enrolments, and the total of each numeric condition, as in `enrol_total_duration`.

        Raises
        ------
        InputError
            If an id is repeated or missing, the dimensions differ, or a class is empty. A vector
            that is zero or not finite gives scores that are NaN, which `drop_invalid` leaves out.

        Examples
        --------
        >>> x, who = [[3.0, 4.0], [4.0, 3.0], [0.0, -1.0]], ["ann", "ann", "bob"]
        >>> scores = Scores.from_embeddings(x, speakers=who)
        >>> scores
        <Scores: 1 target, 2 non-targets, 1 system>
        >>> scores.arrays()[0].round(6).tolist()
        [0.96, -0.8, -0.6]
        >>> rooms = {"room": ["a", "b", "b"]}
        >>> Scores.from_embeddings(x, speakers=who, conditions=rooms).where(same_room=0)
        <Scores: 1 target, 1 non-target, 1 system>
        """
        # Arrays of scores need none of the readers, which take a while to import.
        from fastpsr.formats.memory import trials_as_frame
        from fastpsr.loading.gather import gather
        from fastpsr.loading.keywords import ReadOptions
        from fastpsr.loading.options import Options, for_each_side

        given: ReadOptions = {
            "embeddings": [x],
            "test_embeddings": [test],
            "speakers": speakers,
            "ids": ids,
            "key": trials_as_frame(trials),
            "paired": paired,
            "enrolments": enrolments,
            "tests": tests,
            "backend": backend,
            "centre": [centre],
            "cohort": [cohort],
            "cohort_top": top,
            "allow_missing": allow_missing,
        }
        named = {} if conditions is None else dict(conditions)
        sets = [x] if test is None else [x, test]
        _check_vector_indexes(sets, {"speakers": speakers, "ids": ids} | named)
        if paired:
            check_same_index({"x": x, "test": test, "trials": trials})
        per_vector = {name: for_each_side(values) for name, values in named.items()}
        return cls._gathered(gather(Options.parse([], given), labelled=True, per_vector=per_vector))

    @classmethod
    def _gathered(cls, trials: "Trials") -> Self:
        """Labelled trials, weighted by any column of weights that fastpsr wrote."""
        from fastpsr.sheets.names import WEIGHTS

        scores = cls._of(trials.tables, trials.provenance)
        if WEIGHTS in scores.conditions and not scores.weighted:
            scores = scores.weight_by(WEIGHTS)
            described = f"{scores.description}; weights = {WEIGHTS!r}"
            scores._provenance = replace(scores._provenance, description=described)
        return scores

    @property
    def description(self) -> str:
        """How files were read: what was taken as score, label and ids."""
        return self._provenance.description

    @property
    def simulated(self) -> bool:
        """Whether the scores come from `simulate`."""
        return self._provenance.simulated

    @property
    def conditions(self) -> tuple[str, ...]:
        """The names of the columns that can choose, group or weight trials."""
        first, *rest = self._source
        return tuple(name for name in first.fields if all(name in table.fields for table in rest))

    def where(self, wanted: Mapping[str, object] | None = None, /, **more: object) -> Self:
        """Choose the trials that pass a test of each of some conditions.

        Parameters
        ----------
        wanted : mapping of str to object, optional
            For each condition's name, the value to keep or a list of them. Or a mapping from
            "=" and "!=" to those, and from "<", "<=", ">" and ">=" to a number.
        **more
            The same, as keywords.

        Returns
        -------
        Scores
            Those trials. No score is copied.

        Raises
        ------
        InputError
            If a condition or a value does not occur, a trial has no number to compare, or the
            trials that are left lack a class.

        Examples
        --------
        >>> sex = {"sex": ["f", "f", "m", "m"]}
        >>> Scores.from_labels([3, 2, 1, 0], [1, 0, 1, 0], conditions=sex).where(sex="f")
        <Scores: 1 target, 1 non-target, 1 system>
        >>> seconds = {"duration": [2.5, 4.0, 9.9, 10.0]}
        >>> scores = Scores.from_labels([3, 2, 1, 0], [1, 0, 1, 0], conditions=seconds)
        >>> scores.where(duration={">=": 4, "<": 10}).arrays()[0].tolist()
        [2.0, 1.0]
        """
        wanted = {**(wanted or {}), **more}
        return self._with(where(self._source, wanted), *where_steps(wanted))

    def system(self, index: int) -> Self:
        """Choose one system's scores.

        Parameters
        ----------
        index : int
            The system, counted from 0.

        Returns
        -------
        Scores
            The same trials with that system alone.

        Raises
        ------
        InputError
            If there is no such system.

        Examples
        --------
        >>> Scores([[1.0, 5.0]], [[0.0, -5.0]]).system(1).arrays()[0].tolist()
        [5.0, -5.0]
        """
        if whole(index, "a system's index", 0) >= self.n_systems:
            raise InputError(f"there is no system {index}: the last is {self.n_systems - 1}.")
        if self.n_systems == 1:
            return self
        return self._with_systems([index])

    def arrays(self) -> tuple[Array, Array]:
        """Read the trials that count into memory, in their order.

        Returns
        -------
        scores : ndarray
            Floats, of shape (n,) or (n, systems).
        labels : ndarray of bool
            True for a target.

        Examples
        --------
        >>> [each.tolist() for each in Scores([2.5], [-1.0, 0.5]).arrays()]
        [[2.5, -1.0, 0.5], [True, False, False]]
        """
        scores, labels = [], []
        for table in self._source:
            for start, values in pieces(table.scores):
                keep = table.kept(start, stop := start + len(values))
                rows = slice(None) if keep is None else keep
                scores.append(np.array(as_floats(values)[rows]))
                labels.append(np.array(table.targets(start, stop)[rows]))
        return np.concatenate(scores), np.concatenate(labels)

    def weight_by(self, column: str) -> Self:
        """Weight the trials by a numeric condition.

        Parameters
        ----------
        column : str
            The condition's name. Each value must be 0, or from 1e-100 to 1e100.

        Returns
        -------
        Scores
            The same trials, with any weights that they had multiplied by it.

        Raises
        ------
        InputError
            If the column is absent, has a value out of range, or weights the trials already.

        Examples
        --------
        >>> scores = Scores.from_labels([3, 2, 1], [1, 0, 0], conditions={"w": [1, 2.5, 0]})
        >>> scores.weight_by("w")
        <Scores: 1 target, 1 non-target, 1 system, weighted>
        """
        used = [step.argument for step in self._provenance.steps if step.action is Action.WEIGHT]
        if column.casefold() in map(str.casefold, used):
            raise InputError(
                f"these trials are weighted by {column!r} already. Leave out --weight."
            )
        return self._with(
            [_weigh(t, numbers_of(t, column)) for t in self._source], Step(Action.WEIGHT, column)
        )

    def equalize(self, *columns: str) -> Self:
        """Weight the trials so that each combination of some conditions' values counts equally.

        Each class is weighted separately, over the combinations in which it has trials. The
        weights are computed afresh after any later filter, and within each group of `by`.

        Parameters
        ----------
        *columns : str
            The names of the conditions.

        Returns
        -------
        Scores
            The same trials, with those weights.

        Raises
        ------
        InputError
            If there is no such condition.

        Examples
        --------
        >>> sex = {"sex": ["f", "f", "m", "m"]}
        >>> scores = Scores.from_labels([3, 2, 1, 0], [1, 0, 1, 0], conditions=sex)
        >>> scores.equalize("sex")
        <Scores: 2 targets, 2 non-targets, 1 system, weighted>
        """
        names = [name for column in columns for name in as_names(column)]
        if not names:
            return self
        balance = partial(equalize, names=names)
        return self._with(
            [replace(t, balance=balance) for t in self._source],
            Step(Action.EQUALIZE, ",".join(names)),
        )

    @classmethod
    def _of(cls, source: Source, provenance: Provenance) -> Self:
        scores = cls.__new__(cls)
        scores._provenance = provenance
        scores._hold(source)
        return scores

    def _with(self, source: Source, *steps: Step) -> Self:
        return self._of(rebalance(source), self._provenance.after(*steps))

    def _with_systems(self, places: Sequence[int]) -> Self:
        systems = tuple(meanings_in(self)[place] for place in places)
        tables = [table.with_systems(places) for table in self._source]
        return self._of(tables, replace(self._provenance, systems=systems))

    def _hold(self, source: Source) -> None:
        self.n_non, self.n_tar = count_trials(source)
        check_both_classes(self.n_non, self.n_tar, _seen(source), self._way_to_targets())
        self.n_systems = count_systems(source)
        self.weighted = any(table.weights for table in source)
        self._source = tuple(source)

    def _way_to_targets(self) -> str:
        """A filter on the attack leaves out the bona fide trials, which have none."""
        if self.n_tar or "attack" not in map(str.casefold, self._provenance.filtered_by):
            return ""
        return (
            " Add the targets' own value of attack to --where, as in attack=A01,-, or use "
            f"{option('against', 'attack')}."
        )

    def __repr__(self) -> str:
        parts = [
            counted(self.n_tar, "target"),
            counted(self.n_non, "non-target"),
            counted(self.n_systems, "system"),
        ]
        parts += [kind for kind in ("weighted", "simulated") if getattr(self, kind)]
        return f"<Scores: {', '.join(parts)}>"


def source_of(scores: Scores) -> Source:
    """The tables behind a public function's first argument."""
    if not isinstance(scores, Scores):
        raise InputError(
            f"expected Scores, not {type(scores).__name__}. Make them with Scores(tar, non), "
            "Scores.from_labels(s, labels), Scores.from_matrix or load(path)."
        )
    return scores._source


def provenance_of(scores: Scores) -> Provenance:
    source_of(scores)  # which refuses anything else
    return scores._provenance


def meanings_in(scores: Scores) -> tuple[Meaning, ...]:
    """What is known of each system."""
    source_of(scores)
    return scores._provenance.systems or (Meaning(),) * scores.n_systems


def where_steps(wanted: Mapping[str, object]) -> list[Step]:
    return [Step(Action.WHERE, str(clause)) for clause in clauses_of(wanted)]


def as_fields(named: Mapping[str, ArrayLike], scores: Column) -> dict[str, Field]:
    """Users' arrays of a value for each trial, as fields."""
    return {
        name: Field.of(name, one_each(as_column(values, name, numeric=False), scores, name))
        for name, values in named.items()
    }


def count_systems(source: Source) -> int:
    """The number of systems, which must be the same in every table."""
    systems = {table.origin.name: width(table.scores) for table in source}
    if len(set(systems.values())) > 1:
        each = " and ".join(f"{name} has {k:,}" for name, k in systems.items())
        raise InputError(
            f"the numbers of systems differ: {each}. Use shape (trials, systems). {EVERY_CELL}."
        )
    if not 1 <= (count := width(source[0].scores)) <= MOST_SYSTEMS:
        raise InputError(
            f"the scores have {count:,} systems, but from 1 to {MOST_SYSTEMS} can be fused. "
            "The shape must be (trials, systems): is it transposed?"
        )
    return count


def check_one_system(scores: Scores, job: str) -> None:
    """Refuse several systems where an order of the trials is needed."""
    if scores.n_systems > 1:
        raise InputError(
            f"{job} needs one score for each trial, but there are {scores.n_systems} systems. "
            "Fuse them with `fit` and use that model, `compare` two, or give one. If the files "
            "are parts of one set, add --shards (in Python, give load a list)."
        )


def check_both_classes(n_non: float, n_tar: float, context: str, way_out: str = "") -> None:
    """Refuse a set that lacks a class."""
    missing = [name for name, n in (("targets", n_tar), ("non-targets", n_non)) if not n]
    if missing:
        raise MissingTrials(
            f"there are no {' and no '.join(missing)}{context}. Both classes are needed.{way_out}"
        )


def _check_vector_indexes(sets: list[Any], named: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes differ, where their rows would be paired by position."""
    for side, vectors in enumerate(sets):
        own = {"the vectors": vectors}
        for name, given in named.items():
            is_pair = isinstance(given, list | tuple) and len(given) == len(sets)
            own[name] = given[side] if is_pair else given
        pandas = {name: each for name, each in own.items() if hasattr(each, "iloc")}
        is_bare = isinstance(vectors, np.ndarray) and named["ids"] is None
        check_same_index({k: v for k, v in pandas.items() if is_bare or v.index.dtype.kind in "iu"})


def _weigh(table: Table, weights: Column) -> Table:
    least, most = _WEIGHT_RANGE

    def is_bad(values: Array) -> Array:
        values = values.astype(np.float64, copy=False)
        return np.asarray(~((values == 0) | ((values >= least) & (values <= most))))

    count, rows = find_marked(table, Computed(is_bad, (weights,)))
    if count:
        row = rows[0]
        raise InputError(
            f"the weight at {table.origin.label(row)} is {float(weights.read(row, row + 1)[0]):g}. "
            f"A weight must be 0, or a number from {least:g} to {most:g}."
        )
    return table.weighted(weights)


def _seen(source: Source) -> str:
    names = " or ".join(dict.fromkeys(table.origin.label_file for table in source))
    left_out = " among the trials that count" if any(t.weights or t.keep for t in source) else ""
    words = sorted({word for table in source for word in table.labels_seen})
    return f" in {names}{left_out}" + (f" (labels seen: {listed(words)})" if words else "")
