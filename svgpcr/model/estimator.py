"""SVGPCR on any features, with scikit-learn's verbs and crowd-kit's table of votes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from svgpcr.errors import OptionError, StudyError
from svgpcr.model.drawings.training import fit_svgpcr
from svgpcr.model.interface import Run, TrainingSet, to_array
from svgpcr.model.scaling import Scaling
from svgpcr.model.votes import Floats, Indices, Votes

COLUMNS = ["task", "worker", "label"]


@dataclass(eq=False, repr=False)
class SVGPCR(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a classifier, and each annotator's confusion matrix, from a crowd's votes.

    After `fit` it has `classes_` and `annotators_` (both sorted), `reliability_` (annotator,
    said, true), `true_label_proba_` (row, class) and `curve_`, the ELBO after each step.
    """

    seed: int = 0
    experts: Sequence[Hashable] = ()
    """Workers whose votes are taken as right."""
    paper: bool = False
    """Keeps to the published ELBO, its flat prior and 100 inducing points."""
    device: str = "cpu"

    def fit(self, features: ArrayLike, votes: pd.DataFrame) -> Self:
        """`votes` has the columns task (a row's position in `features`), worker and label."""
        matrix = _matrix(features)
        table = _table(votes)
        annotator, annotators = pd.factorize(table["worker"].to_numpy(), sort=True)
        label, classes = pd.factorize(table["label"].to_numpy(), sort=True)
        if len(classes) < 2:
            raise StudyError(f"Every vote is for '{classes[0]}'; add votes for a second class.")
        voted, item = np.unique(_rows(table["task"], len(matrix)), return_inverse=True)
        # Classes are numbered by where their votes lie, so that renaming them changes nothing.
        number = np.argsort(np.argsort(np.bincount(label, item), kind="stable"))
        ballot = Votes(item, annotator, number[label], len(voted), len(annotators), len(classes))
        expert = np.zeros(len(annotators), bool)
        expert[[_position(annotators, name) for name in self._experts()]] = True

        run, scaling = self._run(), Scaling.fit(matrix[voted])
        scaled = scaling(matrix)
        data = replace(TrainingSet.of_independent_items(scaled[voted], ballot), expert=expert)
        fitted = fit_svgpcr(data, run)

        self._scaling, self._classifier, self._number = scaling, fitted.classifier, number
        # The classifier may have learnt the classes at other odds than they have.
        self._odds = fitted.true_label_proba.mean(axis=0) / np.maximum(fitted.odds, 1e-9)
        self._columns = features.columns if isinstance(features, pd.DataFrame) else None
        self.n_features_in_ = matrix.shape[1]
        self.classes_, self.annotators_ = classes, annotators
        self.reliability_, self.curve_ = fitted.reliability[:, number][..., number], fitted.curve
        unvoted = np.setdiff1d(np.arange(len(matrix)), voted)
        self.true_label_proba_ = np.empty((len(matrix), len(classes)))
        self.true_label_proba_[voted] = fitted.true_label_proba[:, number]
        self.true_label_proba_[unvoted] = self.predict_proba(matrix[unvoted])
        return self

    def predict_proba(self, features: ArrayLike, annotator: Hashable = None) -> Floats:
        """(row, class): of the true class, or of what `annotator` would say."""
        if not hasattr(self, "classes_"):
            raise OptionError("This SVGPCR has not been fitted; call fit(features, votes) first.")
        matrix, n_columns = _matrix(self._aligned(features)), self.n_features_in_
        if matrix.shape[1] != n_columns:
            raise StudyError(
                f"features has {matrix.shape[1]} columns, but the model was fitted on {n_columns}."
            )
        proba = to_array(self._classifier.probabilities(self._run().tensor(self._scaling(matrix))))
        proba *= self._odds
        proba = proba[:, self._number] / proba.sum(axis=1, keepdims=True)
        if annotator is not None:
            proba = proba @ self.reliability_[_position(self.annotators_, annotator)].T
        return np.asarray(proba)

    def predict(self, features: ArrayLike, annotator: Hashable = None) -> NDArray[Any]:
        """The likeliest class of each row, by the name that it has in the votes."""
        likeliest = self.predict_proba(features, annotator).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _aligned(self, features: ArrayLike) -> ArrayLike:
        """A DataFrame's columns are matched by name with those of a DataFrame in `fit`."""
        columns = self._columns
        if columns is None or not isinstance(features, pd.DataFrame):
            return features
        if features.columns.equals(columns):
            return features
        odd = columns.symmetric_difference(features.columns, sort=False).tolist()
        if odd := odd or features.columns[features.columns.duplicated()].tolist():
            raise StudyError(
                f"features must have the columns that the model was fitted on, each once; "
                f"they differ in {odd[:5]}."
            )
        return features[columns]

    def _experts(self) -> Sequence[Hashable]:
        return [self.experts] if isinstance(self.experts, str) else self.experts

    def _run(self) -> Run:
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise OptionError(f"seed must be a whole number from 0, not {self.seed!r}.")
        if self.device != "cpu" and not (self.device == "cuda" and torch.cuda.is_available()):
            raise OptionError(f"There is no device {self.device!r} here; use device='cpu'.")
        return Run(self.seed, torch.device(self.device), paper=self.paper)


def _matrix(features: ArrayLike) -> Floats:
    try:
        matrix = np.asarray(features)
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise StudyError(f"features must be a table of numbers: {error}.") from error
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise StudyError(f"features must have the shape (rows, columns), not {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise StudyError(
            f"features has {matrix[row, column]} in row {row}, column {column}; fill in or drop "
            "missing and infinite values."
        )
    return matrix


def _table(votes: pd.DataFrame) -> pd.DataFrame:
    """The distinct votes. A row with no label, as melting a wide table leaves, is no vote."""
    missing = [name for name in COLUMNS if name not in getattr(votes, "columns", ())]
    if missing:
        raise StudyError(
            f"votes must be a DataFrame with the columns task, worker and label; it lacks "
            f"{' and '.join(missing)}."
        )
    table = votes[COLUMNS].dropna(subset="label").drop_duplicates()
    if table.empty:
        raise StudyError("votes has no labels; add votes for at least two classes.")
    if table["worker"].isna().any():
        raise StudyError("votes has a row with no worker; name the worker or drop the row.")
    return table


def _rows(tasks: "pd.Series[Any]", n_rows: int) -> Indices:
    rows = pd.to_numeric(tasks, errors="coerce").to_numpy(float, na_value=np.nan)
    valid = np.isin(rows, np.arange(n_rows))
    if not valid.all():
        raise StudyError(
            f"votes has the task '{tasks[~valid].iloc[0]}', but a task must be the position of "
            f"one of the {n_rows} rows of features, counted from 0."
        )
    return rows.astype(np.int64)


def _position(annotators: NDArray[Any], name: Hashable) -> int:
    names = annotators.tolist()
    if name not in names:
        raise OptionError(f"No worker is called {name!r}; the first ones are {names[:5]}.")
    return int(names.index(name))
