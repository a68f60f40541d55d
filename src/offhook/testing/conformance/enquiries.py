"""Level 2: quotes, messages and handoffs (ATEP 8.5 to 8.7)."""

from offhook.protocols.atep import intents
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.messages import Result
from offhook.protocols.atep.values import Callback
from offhook.testing.conformance import receipts
from offhook.testing.conformance.dialler import Dialler
from offhook.testing.conformance.probe import Probe, says

NOTE = "This is a test of your scheduling. No need to call back."
HANDOFF_REASON = "The caller asks for a person."


async def leave(dialler: Dialler, probe: Probe, text: str) -> Envelope:
    callback = Callback(dialler.principal.contact)
    return await probe.ask("message", intents.MessageRequest(text, callback, "routine"))


async def message(dialler: Dialler) -> None:
    with dialler.findings.scenario("message"):
        async with dialler.session() as probe:
            reply = await leave(dialler, probe, NOTE)
            # Free text may be clinical, so a healthcare party may leave any of it to a person.
            if not (dialler.card.card.healthcare and says(reply) == "needs_human"):
                taken = probe.expect("message", reply, Result).response
                await probe.poll()
                await receipts.countersign(dialler, probe, "message_taken", taken["reference"])
            dialler.findings.check("message", True)


async def quote(dialler: Dialler) -> None:
    """Test `quote`. We never accept one: asking to must draw `mandate_required`."""
    findings = dialler.findings
    with findings.scenario("quote"):
        async with dialler.session() as probe:
            asked = intents.QuoteRequest(intents.Description("One appointment.", dialler.service))
            reply = await probe.ask("quote", asked)
            if says(reply) != "needs_human":
                quoted = probe.expect("quote", reply, Result).response
                if quoted["outcome"] == "quoted":
                    accept = intents.QuoteRequest(accept=True, reference=quoted["reference"])
                    took_it = says(await probe.ask("quote", accept)) == "quote_accepted"
                    if took_it:
                        findings.check("mandate", False, "It took an acceptance with none.")
            findings.check("quote", True)


async def handoff(dialler: Dialler) -> None:
    """Test `handoff`, with no time to hold, so that nobody need come to the phone."""
    with dialler.findings.scenario("handoff"):
        async with dialler.session() as probe:
            reply = await probe.ask(
                "handoff", intents.HandoffRequest("need_human", HANDOFF_REASON, 0)
            )
            answer = intents.HandoffResponse.from_wire(
                probe.expect("handoff", reply, Result).response
            )
            if answer.outcome == "handed_off":
                await probe.poll()
                await receipts.countersign(dialler, probe, "handed_off", None)
            offers = answer.outcome == "handed_off" or answer.callback
            dialler.findings.check("handoff", offers, "`not_available` has no `callback`.")
