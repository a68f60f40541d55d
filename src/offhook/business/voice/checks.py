"""Which tool calls the record allows, and which of them are due. There is no I/O."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from offhook.business.voice.record import ABOUT_A_BOOKING, ReceptionRecord
from offhook.business.voice.tools import (
    AnswerQuestion,
    AskCaller,
    Commit,
    DropRequest,
    FindBooking,
    FindTimes,
    Item,
    NoteRequest,
    OfferStaff,
    OfferTimes,
    ReadBack,
    Transfer,
    WaitForCaller,
)
from offhook.conversation.brains.tools import HangUp, Say, TakeMessage, Tool, ToolSpec, spec_of
from offhook.runtime import clock

_UNASKED = "The caller has not asked for that."


def refusal(record: ReceptionRecord, call: Tool) -> str | None:
    """Why a call may not be carried out now. None if it may."""
    request, turn = record.request, record.turn
    match call:
        case Say() if turn.consents:
            return "The caller has said yes, so call `commit` first."
        case NoteRequest():
            return _refusal_to_note(record, call)
        case AskCaller(item):
            return _refusal_to_ask(record, item)
        case FindTimes():
            if request.errand != "book" and not (request.errand == "move" and request.bookings):
                return "They have not asked to book, or their booking is not found yet."
            return _ask_first(record.lacks_to_search())
        case OfferTimes() if not (request.found and request.found.offers):
            return "No other times have been found to offer."
        case FindBooking():
            if request.errand not in ABOUT_A_BOOKING:
                return "They have not asked about a booking of theirs."
            return None if request.bookings else _ask_first(record.lacks_to_find())
        case ReadBack() if not (request.errand == "cancel" and request.bookings):
            if not (request.errand in ("book", "move") and request.found and request.found.visit):
                return "No free time or booking has been found to read back."
            return _ask_first(request.in_doubt or record.lacks_to_book())
        case Commit() if not turn.consents:
            return "The caller has not said yes to a read-back."
        case TakeMessage(text):
            if request.errand != "message" or not (request.message or record.was_said(text)):
                return "The caller has not left that message."
            return _ask_first(record.lacks_to_book())
        case HangUp() if not turn.ends_call:
            return "The caller has not finished."
        case DropRequest() if request.errand is None:
            return "There is no request to drop."
        # Where we understood the caller, no brain may drop, park or pass on their request.
        case DropRequest() if not (turn.leaves or record.is_unclear):
            return _UNASKED
        case WaitForCaller() if not (turn.waits or record.is_unclear):
            return _UNASKED
        case OfferStaff() if not record.is_unclear:
            return _UNASKED
        case Transfer(reason) if reason != "cannot_do":
            return None if turn.wants_person or record.is_unclear else _UNASKED
    return None


def _ask_first(item: Item | None) -> str | None:
    return item and f"Ask for `{item}` first."


def _refusal_to_ask(record: ReceptionRecord, item: Item) -> str | None:
    request = record.request
    match item:
        case "which_booking" if not request.candidates:
            return "There is nothing to choose between."
        case "provider" if not record.business.settings.desk.providers:
            return "There is nothing to choose between."
        case "new_or_old" | "instead" | "pass_on" if item != request.in_doubt:
            return "That is not in doubt."
        case "message" if request.errand != "message":
            return "They have not asked to leave a message."
        case "own_number" if not record.calling_number:
            return "Their number is withheld."
    return None


def _refusal_to_note(record: ReceptionRecord, noted: NoteRequest) -> str | None:
    schedule = record.business.schedule
    today = clock.now().astimezone(schedule.zone).date()
    if not all(map(record.service_called, noted.services)):
        return f"The services are: {', '.join(schedule.services)}."
    if noted.provider and not (schedule.settings.providers and schedule.named(noted.provider)):
        return "Nobody of that name works here."
    if noted.party is not None and not (schedule.settings.tables and noted.party > 0):
        return "A party is a number of people at a table."
    if noted.day and not 0 <= (noted.day - today).days <= schedule.settings.horizon_days:
        return "That day cannot be booked."
    if noted.name is not None and (record.signed_for or not record.was_said(noted.name)):
        return "The caller has not given that name."
    return None


def tools_on_offer(record: ReceptionRecord) -> tuple[ToolSpec, ...]:
    """The tools that are due, with only the arguments that are.

    A short list is quick for any model to read, and a small one cannot choose from a long one.
    """
    calls: dict[type[Tool], list[Tool]] = {}
    for call in steps_due(record):
        calls.setdefault(type(call), []).append(call)
    return tuple(_narrowed(record, each) for each in calls.values())


def steps_due(record: ReceptionRecord) -> list[Tool]:
    """The calls that are allowed and would take the call further, best first."""
    return [call for call in _of_use(record) if not refusal(record, call)] or [
        Transfer("cannot_do")
    ]


def _of_use(record: ReceptionRecord) -> Iterator[Tool]:
    request, turn = record.request, record.turn
    wishes: list[tuple[object, Sequence[Tool]]] = [
        (turn.wants_person, [Transfer()]),
        (turn.questions, turn.questions),
        (turn.waits, [WaitForCaller()]),
        (turn.consents, [Commit()]),
        (turn.leaves, [DropRequest()]),
        (turn.ends_call, [HangUp()]),
        (record.is_stuck, [Transfer("not_understood")]),
    ]
    if wished := next((calls for wish, calls in wishes if wish), None):
        yield from wished
        return
    if item := record.next_question():
        yield AskCaller(item)
    if request.found is None:
        yield FindTimes()
    if not request.bookings or request.errand == "look_up":
        yield FindBooking()
    yield from (OfferTimes(), ReadBack(), TakeMessage(request.message or ""))
    if record.is_unclear:  # a model may make out what we could not
        answers = range(len(record.business.settings.answers))
        yield from (NoteRequest(), Say(""), OfferStaff(), WaitForCaller(), DropRequest())
        yield from (AnswerQuestion("owner", number) for number in answers)
        yield AnswerQuestion("unknown")


def _narrowed(record: ReceptionRecord, calls: Sequence[Tool]) -> ToolSpec:
    """A tool's schema, with each argument limited to the values that it has in `calls`."""
    spec, desk = spec_of(type(calls[0])), record.business.settings.desk
    arguments = dict(spec.parameters["properties"])
    match calls[0]:
        case AskCaller() | AnswerQuestion() | Transfer():
            for name in arguments:
                values = list(dict.fromkeys(getattr(each, name) for each in calls))
                kind = "integer" if isinstance(values[0], int) else "string"
                arguments[name] = {"type": kind, "enum": values}
        case NoteRequest():
            ids, names = [each.id for each in desk.services], [each.name for each in desk.providers]
            arguments["services"] = {"type": "array", "items": {"type": "string", "enum": ids}}
            arguments["provider"] = {"type": "string", "enum": names}
            used = {"services": ids, "provider": names, "party": desk.tables}
            arguments = {name: each for name, each in arguments.items() if used.get(name, True)}
    return structs.replace(spec, parameters=spec.parameters | {"properties": arguments})
