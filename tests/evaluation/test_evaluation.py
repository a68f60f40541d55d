import pytest

import offhook
from evaluation import report
from evaluation.baseline import features
from evaluation.data import Call, written_calls
from evaluation.detector import PRIORS, Recipe, Trainer
from evaluation.reader.lessons import read_dialogues
from evaluation.scores import Judged, Share, score
from offhook.calls.verdict import AgreedTerms
from offhook.language.acts import ACTS
from offhook.verdict.cues import language_file
from offhook.verdict.detector.weights import shipped_weights


@pytest.fixture(scope="module")
def sample():
    return written_calls()[::10]


@pytest.fixture(scope="module")
def trainer(sample):
    return Trainer(sample)


def result(truth, said):
    verdict = offhook.Verdict(**{"counterpart": "human", "confidence": 1.0, "reasons": ()} | said)
    return Judged(Call(id="c", turns=(), **truth), verdict)


def test_scores_count_each_kind_of_error():
    friday = AgreedTerms(day="2027-01-08", time="19:00")
    booked = {"happened": True, "label": "human_attested", "terms": friday, "counterpart": "human"}
    scores = score(
        [
            result(booked, booked),
            result(booked, booked | {"terms": AgreedTerms(day="2027-01-08")}),
            result(booked, {"happened": None, "label": "unverified", "counterpart": "agent"}),
            result({"happened": False}, booked),
        ]
    )
    assert scores.happened_is_right == Share(2, 4)
    assert scores.successes_found == scores.counterpart_is_right == Share(2, 3)
    assert scores.terms_are_right == Share(1, 2)
    assert scores.failures_counted_as_done == scores.wrongly_human_attested == Share(1, 1)
    assert "| Terms are right | 50.0% (1 of 2) |" in report.scores_table({"Ours": scores})


def test_training_gives_the_same_weights_each_time(sample, trainer):
    assert trainer.train(Recipe()) == Trainer(sample).train(Recipe())


def test_held_out_calls_leave_no_trace_in_the_weights(sample, trainer):
    assert trainer.train(Recipe(), set(sample[100:])) == Trainer(sample[:100]).train(Recipe())


def test_every_cue_list_has_a_prior_and_a_shipped_weight():
    weighed = {name for group in PRIORS.values() for name in group}
    assert shipped_weights().features.keys() == weighed
    unweighed = language_file("en", "detector")["cues"].keys() - weighed
    assert unweighed == {
        *("no_speech", "not_about_itself", "names_an_ai", "cut_off"),
        *("answers_person", "answers_no_person"),
    }


def test_the_baseline_has_eighteen_features(sample):
    assert len(features(sample[0].plain_turns())) == 18


def test_the_dialogues_teach_every_act_and_no_other():
    assert {act for each in read_dialogues() for line in each.lines for act in line.acts} == {*ACTS}
