"""Fits a yes-or-no logistic regression over named features."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from offhook.verdict.linear import BIAS

SMALLEST_WEIGHT = 0.03
LEAST_ROWS = 2  # that a feature must be in
GENERAL_SCALE = 3.0  # frees the features in brackets, which carry over best to new phrasings


class Row(NamedTuple):
    features: set[str]
    truth: bool
    worth: float = 1.0


def fit_linear(rows: Sequence[Row], inverse_pull: float) -> dict[str, float]:
    seen = Counter(feature for row in rows for feature in row.features)
    vectorizer = DictVectorizer()
    table = vectorizer.fit_transform(
        {name: _scale(name) for name in sorted(row.features) if seen[name] >= LEAST_ROWS}
        for row in rows
    )
    model = LogisticRegression(C=inverse_pull, max_iter=2000, tol=1e-7)
    model.fit(table, [row.truth for row in rows], [row.worth for row in rows])
    fitted = zip(vectorizer.feature_names_, model.coef_[0].tolist(), strict=True)
    weights = ((name, weight * _scale(name)) for name, weight in fitted)
    kept = {name: round(weight, 2) for name, weight in weights if abs(weight) >= SMALLEST_WEIGHT}
    return {BIAS: round(float(model.intercept_[0]), 2)} | kept


def _scale(feature: str) -> float:
    return GENERAL_SCALE if feature.startswith("(") else 1.0
