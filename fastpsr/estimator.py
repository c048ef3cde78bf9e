"""A scikit-learn classifier. It needs the extra: pip install ".[sklearn]"."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastpsr._types import Array, Floats
from fastpsr.calibration.fit import fit
from fastpsr.calibration.training.fitter import SUGGESTED
from fastpsr.calibration.training.trainer import Shape
from fastpsr.engine.arrays import without_tensors
from fastpsr.errors import CollapseError, InputError, SeparationError
from fastpsr.notes.note import Note, warn
from fastpsr.rules.family import Rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores
from fastpsr.support.checks import check_same_index
from fastpsr.trials.labels import leaning, spelling

__all__ = ["Calibrator"]


class Calibrator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`fastpsr.fit` on the columns of X, as a scikit-learn classifier.

    It finds the affine map to LLRs (the paper's equation 16) that minimises a prior-weighted
    proper scoring rule (equation 3).

    Labels that fastpsr knows, such as "bonafide" and "spoof", say which class is the target.
    Otherwise it is the greater of the two. `llr` and `prior` are of the target, while
    `decision_function` and `predict_proba` follow the order of `classes_`.

    Parameters
    ----------
    rule : Rule or str, default: "log"
        "log", "brier", "asymmetric", "boosting", "ALPHA,BETA" or "pav".
    prior : float, default: 0.5
        The probability of a target. Training, probabilities and decisions are all at this prior,
        whatever the proportions in the training data.
    shape : {"affine", "spline", "tandem"}, default: "affine"
        A straight line; a strictly increasing curve that bends as far as the trials support; or
        the tandem fusion of a speaker system and a spoofing countermeasure.
    regularize : float or "auto", default: "auto"
        The strength of the penalty that keeps the weights finite. "auto" is off, unless the
        classes are separable or the fit collapses: then it warns and uses 1e-4, so that one small
        fold does not end a cross-validation.
    threads : int, optional
        Threads to train on. By default, all cores.

    Attributes
    ----------
    model_ : Model
        The fitted fastpsr model.
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    target_ : object
        The label of the target class.
    tau_ : float
        The prior's natural-log odds.

    Examples
    --------
    >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
    >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
    >>> Calibrator().fit(X, y).predict_proba([[1]]).round(6).tolist()
    [[0.25, 0.75]]
    """

    def __init__(
        self,
        rule: Rule | str = "log",
        *,
        prior: float = 0.5,
        shape: Shape = "affine",
        regularize: float | Literal["auto"] = "auto",
        threads: int | None = None,
    ) -> None:
        self.rule = rule
        self.prior = prior
        self.shape = shape
        self.regularize = regularize
        self.threads = threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a calibration, or for several systems a fusion.

        Parameters
        ----------
        X : array-like of shape (trials, systems)
            The scores.
        y : array-like of shape (trials,)
            Labels of two classes.
        sample_weight : array-like of shape (trials,), optional
            How much each trial counts within its class.

        Returns
        -------
        Calibrator
            This estimator, fitted.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator().fit(X, y).model_.weights.round(4).tolist()
        [2.1972]
        """
        check_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        X, y, sample_weight = map(without_tensors, (X, y, sample_weight))
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError("Only binary classification is supported. Give y two classes.")
        if len(self.classes_) < 2:
            raise InputError("y has only one class. Give it targets and non-targets.")
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise InputError("every sample weight is zero. Give some trials a weight.")
        first, second = map(_leaning, self.classes_)
        target = 0 if first > second else 1
        self.target_ = self.classes_[target]
        scores = Scores.from_labels(X, labels == target, sample_weight)
        self.tau_ = prior_log_odds(self.prior)
        train = partial(
            fit, scores, self.rule, prior=self.prior, shape=self.shape, threads=self.threads
        )
        try:
            self.model_ = train(regularize=0.0 if self.regularize == "auto" else self.regularize)
        except (SeparationError, CollapseError) as error:
            if self.regularize != "auto":
                raise
            why = "collapsed" if isinstance(error, CollapseError) else "had separable classes"
            warn(Note("regularized", why=why, by=SUGGESTED))
            self.model_ = train(regularize=SUGGESTED)
        return self

    def llr(self, X: ArrayLike) -> Floats:
        """Find the log-likelihood ratios, which do not include the prior.

        Parameters
        ----------
        X : array-like of shape (trials, systems)
            The scores.

        Returns
        -------
        ndarray of shape (trials,)
            Natural-log LLRs, which are positive in favour of `target_`.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator(prior=0.1).fit(X, y).llr([[0], [1]]).round(4).tolist()
        [-1.0986, 1.0986]
        """
        check_is_fitted(self)
        X = without_tensors(X)
        scores = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        # Without its training record, the model does not warn of scores outside the training
        # range, which most folds of a cross-validation have.
        return replace(self.model_, training=None).apply(scores)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Find the posterior log odds of `classes_[1]`, as scikit-learn's scorers expect.

        They are LLR + τ if that class is the target, and otherwise the negative of that.

        Parameters
        ----------
        X : array-like of shape (trials, systems)
            The scores.

        Returns
        -------
        ndarray of shape (trials,)
            Natural-log odds of the second class.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator(prior=0.1).fit(X, y).decision_function([[1]]).round(4).tolist()
        [-1.0986]
        """
        log_odds = self.llr(X) + self.tau_
        return log_odds if self.target_ == self.classes_[1] else -log_odds

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Find the posterior of each class at `prior`. That of a target is σ(LLR + τ).

        Parameters
        ----------
        X : array-like of shape (trials, systems)
            The scores.

        Returns
        -------
        ndarray of shape (trials, 2)
            Probabilities, in the order of `classes_`.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator(prior=0.1).fit(X, y).predict_proba([[1]]).round(4).tolist()
        [[0.75, 0.25]]
        """
        log_odds = self.decision_function(X)
        return np.asarray(expit(np.c_[-log_odds, log_odds]))

    def predict(self, X: ArrayLike) -> Array:
        """Choose the likelier class at `prior`, and the target where they are equal.

        Parameters
        ----------
        X : array-like of shape (trials, systems)
            The scores.

        Returns
        -------
        ndarray of shape (trials,)
            Labels from `classes_`.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator().fit(X, y).predict([[0], [1]]).tolist()
        [0, 1]
        """
        log_odds = self.decision_function(X)
        is_second = log_odds >= 0 if self.target_ == self.classes_[1] else log_odds > 0
        return np.asarray(self.classes_[is_second.astype(int)])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Find the accuracy of `predict`, as any scikit-learn classifier does.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The scores, the labels and any weights, as for `fit`.

        Returns
        -------
        float
            The share of the trials whose class is predicted.

        Examples
        --------
        >>> X = [[1], [1], [1], [0], [1], [0], [0], [0]]
        >>> y = [1, 1, 1, 1, 0, 0, 0, 0]
        >>> Calibrator().fit(X, y).score(X, y)
        0.75
        """
        check_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        return float(super().score(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _leaning(label: object) -> int:
    """1 for a word that means target, -1 for one that means non-target, and otherwise 0.

    Numbers go by their order, so that of 1 and 2 the target is 2.
    """
    return leaning(label) if spelling(label)[:1].isalpha() else 0
