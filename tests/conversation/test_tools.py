import json

import pytest
from starlette.responses import Response

from offhook.calls.transcript import Turn
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.policy import Done, Policy
from offhook.conversation.brains.prose import unfounded
from offhook.conversation.brains.settings import BrainSettings, open_brain
from offhook.conversation.brains.tools import ClockText, Say, Tool, ToolRefused, ToolUse
from tests.support import needs
from tests.support.lines import json_service


class Search(Tool, frozen=True, tag="search"):
    """Find free times."""


class Offer(Tool, frozen=True, tag="offer"):
    """Offer a time."""

    time: ClockText


class Shop(Policy):
    tools = (Say, Search, Offer)

    def __init__(self):
        super().__init__()
        self.said = []

    def describe(self):
        return Situation(call="c1", turns=(Turn("them", "Any time?"),), record={"day": "Friday"})

    def hear(self, text):
        pass

    def commits(self, words):
        return "booked" in words

    async def carry_out(self, call):
        match call:
            case Say(text):
                self.said.append(text)
                return Done(ends_turn=False)
            case Offer(time) if time != "19:00":
                raise ToolRefused("That time is not free.")
            case Offer():
                self.said.append("Shall I book 7 PM?")
                return Done()
        return Done("Free on Friday at 7 PM.", ends_turn=False)


class Plays(Brain):
    def __init__(self, *rounds, leads=False):
        self.rounds, self.leads = list(rounds), leads

    async def propose(self, situation):
        return self.rounds.pop(0) if self.rounds else []


@pytest.mark.parametrize(
    "call",
    [
        ToolUse("book"),
        ToolUse("offer"),
        ToolUse("offer", "{"),
        ToolUse("offer", {"time": "7"}),
        ToolUse("offer", {"time": "19:00", "price": 0}),
        Offer("20:00"),
        Say("We have Friday at 7 PM."),
        Say("You are booked."),
        Say(" "),
    ],
)
async def test_a_wrong_call_is_refused_and_nothing_is_said(call):
    shop = Shop()
    assert not (await shop.use(call)).ok
    assert shop.said == shop.facts == []


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("There is Friday at seven.", None),
        ("It is thirty dollars. How else can I help today?", None),
        ("One moment. Your code is K7Q2.", None),
        ("There is Saturday at seven.", "day or time"),
        ("We are free on Monday.", "day or time"),
        ("Come today at 7 PM.", "day or time"),
        ("It is 30 euros.", "price"),
        ("It is $7.", "price"),
        ("Your code is K7Q3.", "code"),
        ("We have forty five chairs.", "number"),
    ],
)
def test_a_brain_may_state_only_what_it_was_given(words, kind):
    facts = ["Free on Friday at 7 PM, and on Saturday at 9 AM.", "A cut is $30.", "Code K7Q2."]
    assert unfounded(words, facts) == kind


async def test_the_built_in_brain_goes_first_unless_the_other_leads():
    for leads, said in ((False, "Ours."), (True, "Yours.")):
        shop = Shop()
        assert await shop.take_turn(Plays([Say("Ours.")]), Plays([Say("Yours.")], leads=leads))
        assert shop.said == [said]


async def test_the_built_in_brain_takes_over_from_one_that_is_refused():
    shop, stubborn = Shop(), Plays(*[[Offer("20:00"), Say("Lovely.")]] * 50, leads=True)
    assert await shop.take_turn(Plays([Offer("19:00")]), stubborn)
    assert shop.said == ["Shall I book 7 PM?"]


def streamed(*deltas):
    chunks = [json.dumps({"choices": [{"index": 0, "delta": each}]}) for each in deltas]
    events = "".join(f"data: {each}\n\n" for each in [*chunks, "[DONE]"])
    return Response(events, media_type="text/event-stream")


def calling(**function):
    return {"tool_calls": [{"index": 0, "function": function}]}


async def test_a_model_leads_by_streamed_tool_calls():
    needs.module("openai")
    words = [{"content": each} for each in ("<think>Hm. ", "</think>Let me lo", "ok. Try 9 PM.")]
    replies = [
        streamed(*words, calling(name="search", arguments="")),
        streamed(calling(name="offer", arguments='{"time"'), calling(arguments=': "19:00"}')),
    ]
    shop = Shop()
    async with (
        json_service(lambda _: replies.pop(0)) as (url, posts),
        open_brain(BrainSettings(use="local:m", url=url, leads=True)) as model,
    ):
        assert await shop.take_turn(Plays(), model)
    assert shop.said == ["Let me look.", "Shall I book 7 PM?"]
    body = posts[1][1]
    assert body["stream"] and body["tools"][-1]["function"]["parameters"]["required"] == ["time"]
    assert (body["tool_choice"], len(body["tools"])) == ("required", 2)  # its 9 PM was refused
    assert '"day":"Friday"' in body["messages"][1]["content"]
    assert body["messages"][-1]["content"] == "Free on Friday at 7 PM."
