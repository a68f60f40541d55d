"""Floors for the shipped weights, on calls that they were not trained on."""

from evaluation import sets
from evaluation.scores import judged, score
from offhook.language.reader.model import WEIGHTS


def rate(share):
    return share.count / share.of


def test_model_written_calls():
    scores = score(judged(sets.tuning_calls()[::3]))

    assert rate(scores.happened_is_right) >= 0.9
    assert rate(scores.failures_counted_as_done) <= 0.04
    assert rate(scores.counterpart_is_right) >= 0.88


def test_dialogues_that_people_wrote(shared):
    scores = score(judged(sets.sgd_calls(shared / "corpora")[::3]))

    assert rate(scores.happened_is_right) >= 0.97
    assert rate(scores.terms_are_right) >= 0.95
    assert scores.failures_counted_as_done.count == 0


def test_the_reader_takes_at_most_30_megabytes():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.iterdir()) <= 30_000_000
