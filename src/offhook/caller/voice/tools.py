"""The caller's tools. A model reads each docstring, and policy.py checks each call."""

from datetime import date
from typing import Literal

from offhook.conversation.brains.tools import Agree, ClockText, HangUp, Say, Tool

Detail = Literal["name", "spelling", "number", "party", "when", "service", "provider", "reference"]
Topic = Literal["time", "sure_same", "cost", "code", "code_check", "who", "next_question"]


class StateRequest(Tool, frozen=True, tag="state_request"):
    """Say what we are calling for."""


class AcceptTime(Tool, frozen=True, tag="accept_time"):
    """Take one of the times that they have just offered, if it fits the task."""

    day: date
    time: ClockText


class DeclineOffer(Tool, frozen=True, tag="decline"):
    """Turn down what they have just offered, because it is not what we asked for."""


class Tell(Tool, frozen=True, tag="tell"):
    """Give the details of our request that they asked for."""

    details: tuple[Detail, ...]


class ShareFacts(Tool, frozen=True, tag="share_facts"):
    """Give facts from the record by their names. With no names, say that we do not know."""

    names: tuple[str, ...] = ()


class Withhold(Tool, frozen=True, tag="withhold"):
    """Decline to give a birth date, an account number or a password."""


class Ask(Tool, frozen=True, tag="ask"):
    """Ask for the time, the cost, a code, a check of it, who is speaking, or what is next."""

    topic: Topic


class ReadBackTerms(Tool, frozen=True, tag="read_back"):
    """Read back what has been agreed, and ask them to confirm it."""


class AskPrincipal(Tool, frozen=True, tag="ask_principal"):
    """Ask the person for whom we call whether to accept the cost that was named."""


class JoinPrincipal(Tool, frozen=True, tag="join_principal"):
    """Put the person for whom we call on the line, once the other side has agreed to that."""


class Repeat(Tool, frozen=True, tag="repeat"):
    """Say our last words again."""


class Wait(Tool, frozen=True, tag="wait"):
    """Say nothing, because they need time or have more to say."""


TOOLS: tuple[type[Tool], ...] = (
    *(
        StateRequest,
        AcceptTime,
        Agree,
        DeclineOffer,
        Tell,
        ShareFacts,
        Withhold,
        Ask,
        ReadBackTerms,
    ),
    *(AskPrincipal, JoinPrincipal, Repeat, Wait, Say, HangUp),
)
