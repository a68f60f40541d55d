"""Signs a receipt that a caller wrote for a task done by voice (ATEP 5.5), if it is true."""

from msgspec import structs

from offhook.business.bookings import access, changes
from offhook.business.bookings.by_voice import VoiceAgreement, VoiceAgreements
from offhook.business.business import Business
from offhook.business.voice.dialogue import PHRASES
from offhook.conversation.phrases import spoken_words
from offhook.errors import Unreachable, VerificationError
from offhook.language.words import bare_words
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import Receipt, receipt_id, sign_receipt, verify_signature
from offhook.protocols.atep.sentences import LANGUAGES, caller_hello, sentence, spoken_number
from offhook.protocols.canonical import Json
from offhook.runtime.store import Transaction


async def countersign(business: Business, request: Envelope) -> Envelope:
    """Countersign a platform's receipt if it is true. Every mismatch gets one refusal."""
    receipt, wire = request.expect(Receipt), request.wire["body"]
    agreements, refusal = (
        VoiceAgreements(business),
        AtepError("declined", "We have no such record."),
    )

    def signed_by(found: SignedCard) -> Json:
        verify_signature(wire, "caller", found.card)
        return found.wire

    try:
        caller = await business.finder.checked(receipt.principal.platform or "", signed_by)
    except (Unreachable, VerificationError):
        raise AtepError("bad_signature", "The caller's signature on the receipt fails.") from None
    reference = (receipt.reference or "").upper()
    await business.limit("references", f"receipt {reference}", access.SPOKEN_GUESSES)
    done = await agreements.about(reference, "done")
    agreement = next((each for each in done if _agrees(business, each, receipt)), None)
    if not (
        agreement
        and _is_ours(business, request)
        and await _is_their_session(business, agreement, receipt)
    ):
        raise refusal
    complete = sign_receipt(wire, "answerer", business.identity.keyring.key)
    cards = {"caller": caller, "answerer": business.identity.signed_card.wire}

    async def store(tx: Transaction) -> None:
        if not await agreements.take_receipt(tx, agreement, receipt_id(wire), receipt.session):
            raise refusal
        await business.archive.add_receipt(tx, complete, cards)
        await agreements.credit(tx, agreement.call)

    await business.runtime.store.run(store)
    return business.identity.seal(receipt, receipt.session, wire_body=complete)


def _is_ours(business: Business, request: Envelope) -> bool:
    """It names us, and has no member that we would sign unread."""
    receipt, party = request.expect(Receipt), business.identity.party
    return (
        receipt.session == request.session
        and structs.astuple(receipt.party) == (party.id, party.name, business.identity.url)
        and not receipt.machine_only
        and receipt.disclosures.answerer in (None, business.hello)
        and receipt.recorded.answerer in (None, business.settings.records)
        and _members(request.wire["body"]) <= _members(receipt.to_wire())
    )


def _members(wire: Json) -> set[tuple[str, ...]]:
    """The name of each member that has a value, and of each one inside it."""
    names = {(name,) for name, value in wire.items() if value is not None}
    return names | {
        (name, inner)
        for name, members in wire.items()
        if isinstance(members, dict)
        for inner, value in members.items()
        if value is not None
    }


async def _is_their_session(
    business: Business, agreement: VoiceAgreement, receipt: Receipt
) -> bool:
    """A caller that never learnt that it was bound uses its own name for the call."""
    named = await business.sessions.load(receipt.session)
    if named and agreement.session not in (None, named.id):
        return False
    session = named or (agreement.session and await business.sessions.load(agreement.session))
    return not session or session.hello.caller_card == receipt.principal.platform


def _agrees(business: Business, agreement: VoiceAgreement, receipt: Receipt) -> bool:
    proposal = agreement.proposal
    return (
        (receipt.intent, receipt.outcome) == (proposal.intent, proposal.outcome)
        and bare_words(receipt.principal.name) == bare_words(agreement.name)
        and _details_agree(agreement, receipt.details or {})
        and any(_says_no_more(business, agreement, receipt.summary, each) for each in LANGUAGES)
        and (not business.settings.healthcare or _names_the_number(agreement, receipt))
    )


def _details_agree(agreement: VoiceAgreement, theirs: Json) -> bool:
    proposal = agreement.proposal
    ours = proposal.details or {}
    if proposal.booking and proposal.outcome != "cancelled" and "start" not in theirs:
        return False
    return all(value is None or ours.get(name) == value for name, value in theirs.items())


def _says_no_more(
    business: Business, agreement: VoiceAgreement, summary: str, language: str
) -> bool:
    """We sign the summary too, so it may hold only our facts and a read-back's own words."""
    proposal, booking = agreement.proposal, agreement.proposal.booking
    facts = {"name": agreement.name, "reference": proposal.reference or ""}
    facts |= changes.what_and_when(business, language, booking) if booking else {}
    facts["fee"] = sentence("fee", language, fee=proposal.cost) if proposal.cost else ""
    facts["spelled_reference"] = " ".join(facts["reference"])
    if proposal.cost:
        facts["cost"] = PHRASES.say("its_cost", language, fee=proposal.cost)
    if booking and booking.provider:
        facts["provider"] = PHRASES.say("with", language, provider=booking.provider)
    rest = _plain(summary)
    for fact in sorted(filter(None, facts.values()), key=len, reverse=True):
        rest = rest.replace(_plain(fact), " ")
    frame = sentence(proposal.outcome, language, **dict.fromkeys(facts, ""))
    return set(rest.split()) <= set(_plain(frame).split())


def _plain(text: str) -> str:
    return f" {' '.join(spoken_words(text))} "


def _names_the_number(agreement: VoiceAgreement, receipt: Receipt) -> bool:
    """ATEP 9 asks for name and number. Only the caller's hello has both, and it may say no more."""
    said = _plain(receipt.disclosures.caller or "")
    name, number = agreement.name, agreement.contact
    fullest = (
        caller_hello(name, number, language, records=True, synthetic_voice=True)
        for language in LANGUAGES
    )
    return _plain(spoken_number(number)) in said and any(
        set(said.split()) <= set(_plain(hello).split()) for hello in fullest
    )
