"""Model-written replies that do or do not commit to a request.

Each line of replies/*.txt names a request and gives what follows it: they speak first, and `|`
passes the turn.
"""

from functools import cache
from pathlib import Path

from evaluation.data import Call, LabelledTurn, read_lines
from offhook.calls.transcript import Commitment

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
