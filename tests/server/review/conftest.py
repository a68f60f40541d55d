from datetime import datetime, timedelta

import pytest
from msgspec.structs import replace

from offhook import JudgedCall, ToolCall, Transcript, Turn, Verdict
from offhook.calls.verdict import AgreedTerms
from tests.server.dashboard.scene import MARKUP

MONDAY = datetime.fromisoformat("2030-03-11T09:00:00-05:00")
STANDINGS = [
    {"label": "agent_asserted"},
    {"label": "refused", "reasons": ("our own agent confirmed it, but book did not succeed",)},
    {"label": "refused", "record": "missing"},
    {"label": "unverified", "reported_complete": False},
    {"label": "unverified", "reported_complete": False, "happened": False},
]


@pytest.fixture
def judged():
    """Makes calls that go round the five standings, a minute apart, with markup in their words."""

    def judged(count):
        talk = [
            Turn(("us", "them")[n % 2], f"Turn {n} of a call about a table. " * 3)
            for n in range(20)
        ]
        verdict = Verdict(
            counterpart="human",
            confidence=0.9,
            label="refused",
            reasons=(f"because {MARKUP}",),
            happened=True,
            reported_complete=True,
            commitment="booking",
            rests_on=2,
        )
        calls = []
        for n in range(count):
            call = Transcript(
                id=f"call-{n}",
                turns=(Turn("them", f"{MARKUP} </script> café{n}x"), *talk),
                started_at=MONDAY + timedelta(days=n % 3, minutes=n % 600),
                number=f"+1{200 + n // 100}55501{n % 100:02}",
                assistant=(MARKUP, "Front desk")[n % 2],
                goal=MARKUP,
                tool_calls=(ToolCall("book", n % 5 != 1, MARKUP, MARKUP, after=2),),
            )
            terms = AgreedTerms(day="2030-03-15", time="19:00", name=f'=Guest "{n}"')
            each = replace(verdict, id=call.id, terms=terms, **STANDINGS[n % 5])
            calls.append(JudgedCall(f"calls.jsonl:{n + 1}", call, each))
        return calls

    return judged
