import msgspec
import pytest

from evaluation import report
from evaluation.baseline import Baseline, features
from evaluation.blind import blind_calls, read_records, score_blind
from evaluation.data import Call, written_calls
from evaluation.held_out import by_fold, our_answers
from evaluation.scores import Answer, Share, score
from evaluation.training import PRIORS, Recipe, Trainer
from offhook.errors import InputError
from offhook.verdict.detector.weights import shipped_weights
from offhook.verdict.words import language_file


@pytest.fixture(scope="module")
def sample():
    return written_calls()[::5]


@pytest.fixture(scope="module")
def trainer(sample):
    return Trainer(sample)


def answer(truth, said, confidence, true_label, label, hard=False):
    call = Call(id="c", counterpart=truth, turns=(), label=true_label, hard=hard)
    return Answer(call, said, confidence, label=label)


def test_scores_count_each_kind_of_error():
    scores = score(
        [
            answer("human", "human", 0.9, "human_attested", "human_attested"),
            answer("human", "unknown", 0.0, "human_attested", "unverified"),
            answer("agent", "human", 0.9, "refused", "human_attested", hard=True),
            answer("agent", "agent", 0.9, "refused", "refused", hard=True),
            answer("ivr", "human", 0.5, "unverified", "refused"),
        ]
    )
    assert scores.counterpart_right == Share(2, 5)
    assert scores.right_on_hard_calls == Share(1, 2)
    assert scores.machines_taken_for_people == Share(2, 3)
    assert scores.machines_confidently_taken_for_people == Share(1, 3)
    assert scores.false_human_attested == Share(1, 3)
    assert scores.over_trusting_labels == Share(1, 5)
    assert scores.empty_bot_confirmations_refused == Share(1, 2)
    assert scores.human_confirmations_that_count == Share(1, 2)
    assert scores.confusion["human"]["unknown"] == 1


def test_training_gives_the_same_weights_each_time(sample, trainer):
    assert trainer.train(Recipe()) == Trainer(sample).train(Recipe())


def test_held_out_calls_leave_no_trace_in_the_weights(sample, trainer):
    assert trainer.train(Recipe(), set(sample[100:])) == Trainer(sample[:100]).train(Recipe())


def test_an_ablation_leaves_its_group_out(trainer):
    assert trainer.train(Recipe(without="timing")).features.keys().isdisjoint(PRIORS["timing"])
    assert not trainer.train(Recipe(without="wording")).wording


def test_held_out_answers_cover_each_call_once_and_beat_chance(sample, trainer):
    answers = our_answers(trainer, by_fold, Recipe())
    assert sorted(each.call.id for each in answers) == sorted(call.id for call in sample)
    right = score(answers).counterpart_right
    assert right.count / right.of > 0.75


def test_every_cue_list_has_a_prior_and_a_shipped_weight():
    weighed = {name for group in PRIORS.values() for name in group}
    assert shipped_weights().features.keys() == weighed
    unweighed = language_file("en", "detector")["cues"].keys() - weighed
    assert unweighed == {"no_speech", "not_about_itself", "names_an_ai", "cut_off"}


def test_the_baseline_has_eighteen_features(sample):
    assert len(features(sample[0].plain_turns())) == 18


def test_a_first_blind_score_is_never_replaced_and_blindness_never_returns(sample, tmp_path):
    path, baseline = tmp_path / "blind.json", Baseline(sample)
    first, _ = score_blind("x", sample[:10], baseline, looking=False, path=path)
    assert first.still_blind
    score_blind("x", sample[:20], baseline, looking=True, path=path)
    score_blind("x", sample[:30], baseline, looking=False, path=path)
    assert read_records(path) == {"x": msgspec.structs.replace(first, still_blind=False)}


def test_a_missing_blind_set_is_named(tmp_path):
    with pytest.raises(InputError, match="blind-nope"):
        blind_calls("nope", tmp_path)


def test_the_scores_table_has_a_column_for_each_run():
    scores = score([answer("human", "human", 0.9, None, None)])
    table = report.scores_table({"Ours": scores, "Theirs": scores})
    assert "| Counterpart right | 100.0% (1/1) | 100.0% (1/1) |" in table
    assert "| Label agrees | n/a | n/a |" in table
