from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from offhook.calls.events import Detected, Pressed, Spoke
from offhook.calls.transcript import Transcript, Turn
from offhook.conversation.records.archive import Archive
from offhook.runtime import clock
from offhook.verdict.judge import judge
from offhook.verdict.report import report_of

CALL = Transcript(
    id="c1",
    goal="Book a table for two on Friday",
    reported_complete=True,
    turns=(
        Turn("them", "Hi, I'm Nova, the virtual assistant. How may I assist you today?"),
        Turn("us", "[DTMF 1]"),
        Turn("us", "Could I book a table for two on Friday?"),
        Turn("them", "Absolutely! Your table for two is confirmed for Friday."),
    ),
)


def report(call, started_at=None):
    return report_of(call, judge(call), started_at=started_at or clock.now())


def test_a_transcript_with_no_times_can_still_be_replayed():
    made = report(CALL, datetime(2030, 1, 1, tzinfo=UTC))
    said = [event for event in made.events if not isinstance(event, Detected)]
    assert [type(event) for event in said] == [Spoke, Pressed, Spoke, Spoke]
    assert [event.at for event in said] == sorted({event.at for event in said})
    assert [e.counterpart for e in made.events if isinstance(e, Detected)][-1] == "agent"
    assert (made.label, made.verdict.reported_complete) == ("refused", True)


async def test_storing_again_replaces_and_the_tally_tells_claims_from_results(store):
    archive = await Archive.open(store, "hosted:vapi")
    await archive.put_call(report(replace(CALL, reported_complete=None)))
    assert await archive.tally() == (1, 0, 0)
    await archive.put_call(report(CALL))
    assert await archive.tally() == (1, 1, 0)
    assert (await archive.call("c1")).transcript == CALL.turns
    coded = (*CALL.turns, Turn("them", "Your confirmation code is K T 4 9."))
    old = clock.now() - timedelta(days=40)
    await archive.put_call(report(replace(CALL, id="c2", turns=coded), old))
    assert await archive.tally() == (2, 2, 1)
    await store.run(lambda tx: archive.forget(tx, clock.now() - timedelta(days=30)))
    assert await archive.tally() == (1, 1, 0)
