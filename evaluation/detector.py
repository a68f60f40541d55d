"""Fits the detector: multinomial logistic regression, pulled towards stated priors."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.feature_extraction import DictVectorizer

from evaluation.data import Call, worth_of
from evaluation.examples import examples_of
from offhook.language.words import bare_words
from offhook.verdict.detector.weights import CLASSES, Weights

SEED = 7
PRIORS: dict[str, dict[str, list[float]]] = tomllib.loads(
    Path(__file__).with_name("priors.toml").read_text("utf-8")
)
# Written calls misstate these: their times are invented, and their bots fake fillers on purpose.
FIRM_GROUPS = ("timing", "disfluency", "place_in_the_call")
BIAS_PULL = 0.1
UNSEEN_WORTH = 0.5  # added to each class's count of a word
GRAM = "="  # starts the column of a word or a pair of words
DECIMALS = 2
SMALLEST_WORDING_WEIGHT = 0.03


class Recipe(Struct, frozen=True, kw_only=True):
    """The choices that held-out scores were used to make."""

    feature_pull: float = 3.0
    firm_pull: float = 20.0
    """For the groups in `FIRM_GROUPS`."""
    wording_pull: float = 0.02
    telling_power: float = 1.5
    """How much the pull eases on words that one class says far more than another."""
    gram_calls: int = 3
    """Written calls that must have a word for it to count: one corpus's topic is left out."""
    sharpness: float = 1.1
    """Multiplies every score, so that held-out confidence matches held-out accuracy."""
    manner: float = 0.45
    """What the reader's encoder counts for, beside the linear model."""


class Trainer:
    """Reads the calls once, so that each fit to some of them is quick."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.calls = calls
        examples = [(at, each) for at, call in enumerate(calls) for each in examples_of(call, SEED)]
        vectorizer = DictVectorizer()
        self._rows = csr_array(
            vectorizer.fit_transform(
                {"bias": 1.0}
                | each.features
                | {GRAM + gram: each.gram_value for gram in each.grams}
                for _, each in examples
            )
        )
        self._columns = vectorizer.vocabulary_
        self._call_of = np.array([at for at, _ in examples])
        self._truth = np.eye(len(CLASSES))[[CLASSES.index(e.counterpart) for _, e in examples]]
        self._truth *= np.array([[each.weight] for _, each in examples])
        self._truth *= np.array(worth_of(calls))[self._call_of, None]
        self._grams: list[set[str]] = [set() for _ in calls]
        for at, each in examples:
            self._grams[at] |= each.grams

    def train(self, recipe: Recipe, held_out: Collection[Call] = ()) -> Weights:
        kept = [at for at, call in enumerate(self.calls) if call not in held_out]
        priors = {
            name: (prior, recipe.firm_pull if group in FIRM_GROUPS else recipe.feature_pull)
            for group, table in PRIORS.items()
            for name, prior in table.items()
        }
        calls, heard = [self.calls[at] for at in kept], [self._grams[at] for at in kept]
        grams = _vocabulary(calls, heard, recipe.gram_calls)
        seen = {"bias": ([0.0] * 3, BIAS_PULL)} | {
            name: prior for name, prior in priors.items() if name in self._columns
        }
        names = [*seen, *(GRAM + gram for gram in grams)]
        chosen = np.isin(self._call_of, kept)
        rows = self._rows[chosen][:, [self._columns[name] for name in names]]
        truth = self._truth[chosen]
        prior = np.array([prior for prior, _ in seen.values()] + [[0.0] * 3] * len(grams))
        pull = [pull for _, pull in seen.values()]
        if grams:
            telling = _telling(rows[:, len(seen) :], truth) ** recipe.telling_power
            pull += (recipe.wording_pull / telling).tolist()
        fitted = dict(zip(names, _fit(rows, truth, prior, np.array(pull)[:, None]), strict=True))

        def scores(name: str) -> tuple[float, float, float]:
            row = fitted[name] if name in fitted else np.array(priors[name][0])
            return tuple((np.round(row * recipe.sharpness, DECIMALS) + 0.0).tolist())

        wording = {gram: scores(GRAM + gram) for gram in grams}
        return Weights(
            bias=scores("bias"),
            features={name: scores(name) for name in priors},
            wording={
                g: row
                for g, row in wording.items()
                if max(map(abs, row)) >= SMALLEST_WORDING_WEIGHT
            },
            manner=recipe.manner,
        )


def _telling(rows, truth):
    """How unevenly the classes use each word, around 1."""
    counts = (rows != 0).T @ truth + UNSEEN_WORTH
    spread = np.ptp(np.log(counts / counts.sum(axis=0)), axis=1)
    return spread / spread.mean()


def _vocabulary(calls: Sequence[Call], heard: Sequence[set[str]], least: int) -> list[str]:
    """Words that written calls of every trade use, and pairs of them that recur anywhere."""
    in_calls: Counter[str] = Counter()
    in_written: Counter[str] = Counter()
    by_source: dict[str, set[str]] = {}
    for call, grams in zip(calls, heard, strict=True):
        in_calls.update(grams)
        in_written.update(grams if call.written else ())
        by_source.setdefault(call.source, set()).update(grams)
    in_sources = Counter(gram for grams in by_source.values() for gram in grams)
    general = {"^", "$"} | {gram for gram, count in in_written.items() if count >= least}
    general -= _names(calls)
    return sorted(
        gram
        for gram, count in in_calls.items()
        if count >= least and in_sources[gram] > 1 and general.issuperset(gram.split())
    )


def _names(calls: Sequence[Call]) -> set[str]:
    """Words that mostly have a capital inside a sentence: people, businesses and their trades."""
    lead: Counter[str] = Counter()
    for text in (turn.text for call in calls for turn in call.turns if not turn.text.islower()):
        for word in re.findall(r"(?<=[\w,] )\w{3,}", text):
            lead[bare_words(word)[0]] += 1 if word.istitle() else -1
    return {word for word, count in lead.items() if count > 0}


def _fit(rows, truth, prior, pull):
    worth = truth.sum(axis=1)
    scale = 1 / np.sqrt(pull)  # searching in these units makes the problem well conditioned

    def loss(flat):
        offset = flat.reshape(prior.shape)
        logs = log_softmax(rows @ (prior + offset * scale), axis=1)
        slope = rows.T @ (np.exp(logs) * worth[:, None] - truth) * scale + offset
        return (offset**2).sum() / 2 - (truth * logs).sum(), slope.ravel()

    best = minimize(loss, np.zeros(prior.size), jac=True, method="L-BFGS-B", tol=1e-6)
    return prior + best.x.reshape(prior.shape) * scale
