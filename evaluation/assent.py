"""Fits and scores the model of whether a person's replies commit to what was asked.

Each line of replies/*.txt names a request and gives what follows it: they speak first, and `|`
passes the turn. The rules must get every `ruled` line right. The `free` ones, in batches that
were written at different times, train the model and show what the rules miss.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from evaluation.data import Call, LabelledTurn, read_lines
from evaluation.linear import Row, fit_linear
from evaluation.scores import Share, share
from offhook.calls.transcript import Commitment
from offhook.verdict.answers import find_answer
from offhook.verdict.artifacts import artifacts_in
from offhook.verdict.assent import assent_features, weigh
from offhook.verdict.confirmation import follow
from offhook.verdict.outcome import Standing
from offhook.verdict.passages import passages_of

REPLIES = Path(__file__).with_name("replies")
REQUESTS: dict[str, tuple[Commitment, str]] = {
    "table": ("booking", "I'd like a table for four on Friday at 7 pm, under Lee."),
    "visit": ("booking", "Can you send a plumber on March 12th in the morning?"),
    "slot": ("booking", "Could Mr Diaz have an appointment on Thursday at 2?"),
    "order": ("booking", "Please keep one for Ms Lee to collect on Saturday."),
    "stop": ("cancellation", "Mr Diaz would like to cancel his membership."),
    "cancel": ("cancellation", "Please cancel Ms Lee's appointment on Tuesday."),
    "move": ("reschedule", "Can you move Ms Lee's appointment from Tuesday to Thursday at 3?"),
    "refund": ("refund", "Ms Lee would like the $80 refunded."),
    "pay": ("payment", "I'd like to pay $120 with the card on file."),
    "ask": ("information", "Do you have the blue kettle in stock?"),
    "price": ("information", "How much does a standard service cost?"),
    "hours": ("information", "What time do you close on Saturday?"),
    "status": ("information", "Is Ms Lee's order ready?"),
    "annuler": ("cancellation", "Je vous appelle pour annuler le rendez-vous de mardi."),
    "decaler": ("reschedule", "Pouvez-vous déplacer le rendez-vous de mardi à jeudi à 15h ?"),
    "payer": ("payment", "Je voudrais régler les 120 euros avec la carte enregistrée."),
    "couverts": ("booking", "Je voudrais une table pour quatre personnes vendredi à 20h."),
    "rembourser": ("refund", "Je vous appelle pour le remboursement de 80 euros."),
    "savoir": ("information", "Est-ce que vous avez la bouilloire bleue en stock ?"),
    "mesa": ("booking", "Quería una mesa para cuatro personas el viernes a las nueve."),
    "anular": ("cancellation", "Llamo para anular la cita del martes, por favor."),
    "cambiar": ("reschedule", "¿Puede cambiar la cita del martes al jueves a las tres?"),
    "devolver": ("refund", "Llamo por la devolución de los 80 euros."),
    "pagar": ("payment", "Quería pagar los 120 euros con la tarjeta guardada."),
    "saber": ("information", "¿Tienen la tetera azul en la tienda?"),
}
FREE = "free"
INVERSE_PULL = 0.35
FREE_WORTH = 2.0  # these lines show best what the rules miss
AGENT_WORTH = 0.3


def read_replies(name: str) -> list[Call]:
    """The lines of one file, as calls."""
    calls = []
    for line in read_lines(REPLIES / f"{name}.txt"):
        request, script = line.split(": ", 1)
        commitment, goal = REQUESTS[request]
        said = enumerate([goal, *script.split(" | ")])
        calls.append(
            Call(
                id=line,
                source=name.partition("_")[0],
                counterpart="human",
                goal=goal,
                commitment=commitment,
                label="unverified" if "_not_" in name else "human_attested",
                turns=tuple(LabelledTurn("them" if at % 2 else "us", text) for at, text in said),
            )
        )
    return calls


@cache
def all_replies() -> list[Call]:
    return [call for path in sorted(REPLIES.glob("*.txt")) for call in read_replies(path.stem)]


def train_assent(calls: Sequence[Call]) -> dict[str, float]:
    rows = []
    for call in calls:
        binding = call.commitment not in (None, "information")
        if not (binding and call.label) or call.reported_complete is False:
            continue
        outcome, features = _followed(call)
        # The rules alone compare terms, and a bot that merely goes along has not said yes.
        if call.counterpart == "human" and outcome.turn is not None and outcome.state != "changed":
            worth = FREE_WORTH if call.source.startswith(FREE) else 1.0
        elif call.counterpart == "agent" and outcome.state == "confirmed":
            worth = AGENT_WORTH
        else:
            continue
        rows.append(Row(features, call.label != "unverified", worth))
    return fit_linear(rows, INVERSE_PULL)


def held_out_shares(calls: Sequence[Call]) -> dict[str, list[Share]]:
    """How many free confirmations count, and how many other replies, leaving out each batch."""
    free = [call for call in all_replies() if call.source.startswith(FREE)]
    ruled, weighed, answered = [], [], []
    for batch in dict.fromkeys(call.source for call in free):
        weights = train_assent([call for call in [*calls, *all_replies()] if call.source != batch])
        for call in (call for call in free if call.source == batch):
            if call.commitment == "information":
                goal, passages = passages_of(call.plain_turns(), call.goal)
                answered.append((call, find_answer(passages, goal, "them", lambda _: False)))
            else:
                outcome, features = _followed(call)
                ruled.append((call, outcome))
                weighed.append((call, weigh(outcome, features, weights)))
    runs = {
        "To a request, by the rules alone": ruled,
        "To a request, with the model": weighed,
        "To a question, by the rules": answered,
    }
    return {
        name: [
            share(outcome.state == "confirmed" for call, outcome in run if call.label == label)
            for label in ("human_attested", "unverified")
        ]
        for name, run in runs.items()
    }


@cache
def _followed(call: Call) -> tuple[Standing, set[str]]:
    goal, passages = passages_of(call.plain_turns(), call.goal)
    outcome = follow(
        passages, goal, call.commitment, "them", artifacts_in(passages, goal, "them", None)
    )
    return outcome, assent_features(passages, goal, call.commitment, outcome)
