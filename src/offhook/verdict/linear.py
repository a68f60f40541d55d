"""A yes-or-no linear model over named features, stored as plain data."""

from collections.abc import Iterable, Mapping
from math import fsum

BIAS = ""

Linear = Mapping[str, float]


def log_odds(features: Iterable[str], weights: Linear) -> float:
    return weights[BIAS] + fsum(weights.get(feature, 0.0) for feature in features)
