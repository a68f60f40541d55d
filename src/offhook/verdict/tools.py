"""What our own agent's tools show: whether one succeeded, and whether it did what was said."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from offhook.calls.transcript import Commitment, ToolCall, Transcript
from offhook.calls.verdict import AgreedTerms
from offhook.verdict.agreed import differences

MAX_DEPTH = 8
MAX_RESULT_CHARS = 4000  # of words. A longer result is a document, and not a report of success.
_FIRST_HTTP_FAULT, _HTTP_CREATED, _HTTP_QUEUED = 300, 201, 202


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


# A result's keys, in lower case and without separators.
_YES_FLAG = re.compile(
    r"(is|was)?(booking|appointment|reservation|event)?"
    r"(success(ful)?|succeeded|ok|booked|confirmed|created|(re)?scheduled|reserved|exito)"
)
_NO_FLAG = re.compile(r"(is|has)?(errors?|err|failed|failure|exception|errormessage|errorcode)")
_STATUS = re.compile(r"(http|booking|appointment|reservation)?(status|state|statuscode)|outcome")
_PAYLOAD = re.compile(r"data|results?|body|response|output|json|content|text|value|payload")
_REMARK = re.compile(r"message|msg|details?|reason|mensaje")
_MADE = re.compile(r"booking|appointment|reservation|event|meeting|order|refund|payment|cita")
_IDENTIFIER = re.compile(
    rf"({_MADE.pattern})?(id|uid|uuid|ref|reference)|htmllink|confirmation(code|number|id)?"
)

_SUCCESS = r"success(ful(ly)?)?|succeeded|done|completed?|exito(sa|so|samente)?|succes|reussie?"
_DONE = (
    r"booked|confirmed|(re)?scheduled|reserved|created|enroll?ed|registered|moved|updated|refunded"
    r"|paid|charged|placed|saved|added|all set|confirmation (code|number)"
    r"|(reserv|confirm|(re)?agend|(re)?program|cre|registr)ad[ao]"
    r"|(reserv|confirm|enregistr|cre|deplac)ee?"
)
_UNDONE = r"cancell?ed|deleted|removed|cancelad[ao]|annulee?"
_SAYS_SUCCESS, _SAYS_DONE, _SAYS_UNDONE = _any(_SUCCESS), _any(_DONE), _any(_UNDONE)
_GOOD_STATUS = _any(r"ok|accepted|active|approved")
_HARMLESS = _any(r"(no|without( any)?|0|zero|sin|sans) (errors?|errores|erreurs?|conflicts?)")
_TROUBLE = _any(
    r"errors?|fail(s|ed|ure)?|unsuccessful|exception|timed? ?out|unable|unavailable|invalid|denied"
    r"|declined|rejected|unauthori[sz]ed|forbidden|conflicts?|missing|taken|full|sorry|expired"
    r"|pending|queued|tentative|awaiting|waitlist(ed)?|wait(ing)? list|approval|workflow|dry run"
    r"|(could|can) ?not|couldn't|can't|not (available|found|free|possible)|try again"
    r"|(already|fully|double) (booked|reserved|exists?|has)"
    r"|(that|this|requested) (slot|time)( slot)? (is|was) (booked|reserved)"
    r"|no (results?|slots?|availability|esta disponible|disponible|se pudo|hay)"
    r"|ocupad[ao]|pendiente|fallo|ya esta|erreur|echec|impossible|indisponible|en attente|deja"
)
_NOT_YET = _any(
    r"not|no|never|nothing|\w+n't|be|being|if|once|until|when|request|needs?|requires?|required"
    r"|sera|pas|ne|aucune?"
)
_SIDE_MATTER = _any(r"sms|e-?mail|text|notification|reminder|contact|lead|note|message|correo")
_SENDING = _any(r"send|sending|sent|deliver\w*|envi[ao]\w*|envoy\w*")
_SENTENCE_END = re.compile(r"[.!;\n]+(?:\s|$)|\n|, but ")


def tool_succeeded(result: object, name: str = "") -> bool:
    """Whether a tool's result shows success. One that is empty or unclear does not.

    Flags outrank words, at any depth. The tool's `name` tells whether "cancelled" is good news.
    """
    return _shows(result, _kind_of(name) != "booking", MAX_DEPTH) is True


def _shows(result: object, may_cancel: bool, depth: int) -> bool | None:
    """True for success, False for failure, and None where it shows neither."""
    result = _decoded(result)
    if depth == 0:
        return False
    if isinstance(result, bool):
        return result
    if isinstance(result, str):
        return _words_show(result, may_cancel)
    if isinstance(result, list | tuple):
        return _together([_shows(item, may_cancel, depth - 1) for item in result])
    if not isinstance(result, Mapping):
        return None
    flags: list[bool | None] = []
    inside: list[bool | None] = []
    remarks: list[bool | None] = []
    for key, value in ((_squeezed(key), value) for key, value in result.items()):
        if _YES_FLAG.fullmatch(key):
            flags.append(_flag(value))
        elif _NO_FLAG.fullmatch(key):
            flags.append(False if value and _flag(value) is not False else None)
        elif key == "available":
            flags.append(False if _flag(value) is False else None)
        elif _STATUS.fullmatch(key) or (key == "code" and _is_http(value)):
            flags.append(_status_shows(value, may_cancel))
        elif _PAYLOAD.fullmatch(key) or _MADE.fullmatch(key):
            inside.append(_shows(value, may_cancel, depth - 1))
        elif _REMARK.fullmatch(key):
            remarks.append(_shows(value, may_cancel, depth - 1))
        elif _IDENTIFIER.fullmatch(key) and value:
            remarks.append(True)
    return _together(flags + inside + ([] if True in flags else remarks))


def _together(signs: Sequence[bool | None]) -> bool | None:
    return False if False in signs else True if True in signs else None


def _flag(value: object) -> bool | None:
    """None for a value that is no flag, such as the date under `created`."""
    word = str(value).strip().lower()
    return True if word in ("true", "1", "yes") else False if word in _NOES else None


_NOES = ("false", "0", "no", "none", "null")


def _is_http(value: object) -> bool:
    return bool(re.fullmatch(r"[2-5]\d\d", str(value)))


def _status_shows(value: object, may_cancel: bool) -> bool | None:
    if _is_http(value):  # 200 says only that an answer came
        code = int(str(value))
        return (
            False
            if code >= _FIRST_HTTP_FAULT or code == _HTTP_QUEUED
            else code == _HTTP_CREATED or None
        )
    if not isinstance(value, str):
        return value if isinstance(value, bool) else None
    word = _folded(value)
    return bool(_GOOD_STATUS.fullmatch(word) or _words_show(word, may_cancel)) if word else None


def _words_show(text: str, may_cancel: bool) -> bool | None:
    if len(text) > MAX_RESULT_CHARS:
        return None
    if _folded(text).strip(".!") == "ok":
        return True
    signs: list[bool | None] = []
    complains = False  # "Invalid email" is why a booking failed, unless the rest says it was made
    for sentence in _SENTENCE_END.split(_HARMLESS.sub("", _folded(text))):
        undone = _SAYS_UNDONE.search(sentence)
        done = _SAYS_DONE.search(sentence) or undone or _SAYS_SUCCESS.search(sentence)
        aside = _SIDE_MATTER.search(sentence)
        if aside and not (done and done.re is not _SAYS_SUCCESS and done.start() < aside.start()):
            complains |= bool(_TROUBLE.search(sentence) and not _SENDING.search(sentence))
            continue
        if _TROUBLE.search(sentence) or (done and done is undone and not may_cancel):
            signs.append(False)
        elif done:
            signs.append("?" not in sentence and not _NOT_YET.search(sentence[: done.start()]))
    return False if complains and not signs else _together(signs)


def _decoded(value: object) -> object:
    """Results and arguments are often JSON inside a string."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return _decoded(json.loads(value))
        if value.startswith(("{'", "[{'")) and len(value) <= MAX_RESULT_CHARS:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return ast.literal_eval(value)  # LiveKit keeps a result as Python prints it
    return value


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.replace("\u2019", "'").replace("_", " "))
    return letters.encode("ascii", "ignore").decode().lower().strip()


def _squeezed(key: object) -> str:
    return re.sub(r"[^a-z]", "", _folded(str(key)))


_Kind = Commitment | Literal["aside", "unknown"]
_LOOKS = _any(
    r"check|get|list|look|lookup|find|search|query|fetch|read|verify|validate|extract|retrieve"
    r"|consultar|buscar|verificar|obtener|chercher|verifier|availab\w+|disponib\w+"
)
_ASIDE = _any(
    r"end|hang|hangup|transfer|handoff|swap|dtmf|digits?|keypad|voicemail|sms|e?mail|text|send"
    r"|notify|notification|log|leads?|contact|customer|patient|notes?|message|speed|summary"
    r"|summarize|follow|followup|callback|crm|tags?|reminder|waitlist|feedback|survey|transcript"
    r"|language|skip|link|outcome|disposition|enviar|hold|policy"
)
_FOR_STAFF = _any(r"ticket|case|issue|task|escalat\w+|track|analytics")
_FACTS = _any(
    r"status|info|information|details|history|options|types|hours|next|upcoming|current|open|free"
)
_MAKES = _any(r"create|save|add|make|submit|confirm|set|insert|new|crear|creer")
_PLUMBING = _any(
    r"(web)?hook|n n|zapier|zap|make|com|api|https?|mcp|workflow|scenario|function|tool|action"
    r"|execute|run|trigger|call|post|request|submit|confirm|finali[sz]e|commit|custom|my|v"
    r"|acuity|calendly|cal|opentable|resy|sevenrooms|mindbody|vagaro|fresha|zocdoc"
)
"""Words that name no job of their own, and booking products. "n n" is n8n without its digit."""
_THING = (
    r"booking|appointment|appt|reservation|event|meeting|slot|table|class|visit|order|calendar"
    r"|cita|reserva|turno|rdv|rendez"
)
_NAMES_A_THING = _any(_THING)
_VERBS: tuple[tuple[Commitment, re.Pattern[str]], ...] = (
    ("reschedule", _any(r"reschedule|rebook|reagendar|reprogramar|deplacer")),
    ("cancellation", _any(r"cancel|cancell?ation|cancelar|annuler")),
    ("refund", _any(r"refund|reembolsar|rembourser")),
    ("payment", _any(r"pay|payment|charge|pagar|payer")),
    ("booking", _any(r"book|reserve|schedule|enroll?|agendar|reservar|reserver")),
)
_PLAIN_VERBS: tuple[tuple[Commitment, re.Pattern[str]], ...] = (
    ("reschedule", _any(r"move|update|change|modify|edit|modificar|cambiar|modifier")),
    ("cancellation", _any(r"delete|remove|eliminar|supprimer")),
)
_CAN_DO: Mapping[Commitment | None, tuple[_Kind, ...]] = {
    "booking": ("booking", "reschedule"),
    "reschedule": ("reschedule", "booking"),
    "cancellation": ("cancellation",),
    "refund": ("refund",),
    "payment": ("payment",),
    None: ("booking", "reschedule", "cancellation", "refund", "payment"),
}


def _kind_of(name: str) -> _Kind:
    """What a tool does, going by its name. `check_and_book` and `book_and_notify` both book."""
    steps = re.split(r" (?:and|then|y|et|with) ", _words_in(name))
    kinds = [_kind_of_step(step) for step in steps]
    return next((kind for kind in kinds[::-1] if kind not in ("aside", "unknown")), kinds[-1])


def _words_in(name: str) -> str:
    return _folded(" ".join(re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])", name)))


def _kind_of_step(words: str) -> _Kind:
    looks, aside, thing = (each.search(words) for each in (_LOOKS, _ASIDE, _NAMES_A_THING))
    plain = next((kind for kind, verbs in _PLAIN_VERBS if verbs.search(words)), None)
    reports = _FACTS.search(words) and not (plain or _MAKES.search(words))
    for kind, verbs in _VERBS:
        verb = verbs.search(words)
        if verb and not (looks and looks.start() < verb.start()):
            rest = words[verb.end() :].strip()
            if _LOOKS.fullmatch(rest) or (reports and _FACTS.fullmatch(rest)):
                return "aside"  # in `schedule_lookup` and `refund_status` it is a noun
            if plain == "cancellation" and kind == "booking":
                return plain
            # `schedule_callback` books nothing, but `book_patient_appointment` does.
            is_main = not aside or (thing and verb.start() < aside.start() < thing.start())
            if is_main or (aside and aside[0] in _PEOPLE):
                return kind
    if (
        looks
        or reports
        or _FOR_STAFF.search(words)
        or (aside and not (thing and aside[0] in _PEOPLE))
    ):
        return "aside"
    if thing:
        return plain or "booking"
    return "unknown"


_PEOPLE = ("customer", "patient")


class ToolCheck(NamedTuple):
    """The tool that should have carried out a commitment, and what is wrong, if anything."""

    tool: ToolCall | None
    problem: str | None
    is_named_for_it: bool = False
    """Its name says that it makes such a commitment. Otherwise it only may."""


def check_tools(
    call: Transcript, commitment: Commitment | None, terms: AgreedTerms | None
) -> ToolCheck:
    """Whether the call's tools bear out a commitment on these terms."""
    tools = call.tool_calls or ()
    kinds = [_kind_of(tool.name) for tool in tools]
    named = [n for n, kind in enumerate(kinds) if kind in _CAN_DO.get(commitment, ())]
    unknown = (n for n, kind in enumerate(kinds) if kind == "unknown")
    places = named or [n for n in unknown if _may_have_done_it(tools[n], commitment, terms)]
    if not places:
        return ToolCheck(None, "it called no tool that could do it")
    # `save_booking` only names the thing, and does not make up for a failed `book`.
    outright = [tools[n] for n in places if _has_its_verb(tools[n].name)]
    last = outright[-1] if outright and not outright[-1].succeeded else tools[places[-1]]
    # A model may send one request twice, and the second then finds the slot taken.
    repeats = (tools[n] for n in places if tools[n].name == last.name and last.arguments)
    tool = next((t for t in repeats if t.succeeded and t.arguments == last.arguments), last)
    cancels = [n for n, kind in enumerate(kinds) if kind == "cancellation"]
    problem = None
    if not tool.succeeded:
        problem = f"{tool.name} did not succeed"
    elif commitment == "reschedule" and cancels and not tools[cancels[-1]].succeeded:
        problem = f"{tools[cancels[-1]].name} did not succeed, so the old booking stands"
    elif commitment == "booking" and cancels[-1:] > places[-1:] and tools[cancels[-1]].succeeded:
        problem = f"{tools[cancels[-1]].name} then cancelled it"
    elif terms and (wrong := _wrong_arguments(tool, terms, call.started_at)):
        problem = f"{tool.name} was given {wrong}"
    return ToolCheck(tool, problem, bool(named))


def _has_its_verb(name: str) -> bool:
    return any(verbs.search(_words_in(name)) for _, verbs in _VERBS)


def _may_have_done_it(
    tool: ToolCall, commitment: Commitment | None, terms: AgreedTerms | None
) -> bool:
    """Whether a tool whose name is not a known job's may have carried out the commitment.

    Success is not enough, since `current_time` and `weather_api` succeed too.
    """
    result = _folded(tool.result or "")
    is_general = not _PLUMBING.sub("", _words_in(tool.name)).strip()
    is_about_it = is_general or bool(_NAMES_A_THING.search(result))
    if _SAYS_UNDONE.search(result):
        return is_about_it and commitment != "booking"
    said = (_SAYS_COMMITTED.get(kind) for kind in _CAN_DO.get(commitment, ()))
    if is_general or any(words and words.search(result) for words in said):
        return True
    days, times, party, _ = _terms_given(tool, None)
    keys = (key for key, _ in _leaves(_decoded(tool.arguments), "", MAX_DEPTH))
    return bool(terms and days and times and (party or any(map(_PERSON_KEY.search, keys))))


_SAYS_COMMITTED: Mapping[_Kind, re.Pattern[str]] = {
    "booking": _any(
        rf"booked|reserved|(booking|appointment|reservation) ?id|({_THING})( \w+){{0,2}} scheduled"
        r"|(reserv|agend)ad[ao]|reservee"
    ),
    "reschedule": _any(r"rescheduled|reagendad[ao]"),
    "refund": _any(r"refunded"),
    "payment": _any(r"paid"),
}
_PERSON_KEY = re.compile(
    r"^ name$|\b((first|last|full) name|phone|email|customer|guest|patient|client|attendee|nombre)"
)
_OTHER_TIME = _any(
    r"end|ends|until|to|old|original|current|previous|existing|from|birth|birthday|birthdate|dob"
    r"|created|now|today|out|checkout|departure|return|duration|zone|timezone|call|nacimiento"
)
_TIME_KEY = _any(r"date|day|time|datetime|start|starts|when|slot|at|hour|fecha|hora|heure|jour")
_PARTY_KEY = _any(r"party|guests|people|covers|persons|pax|personas")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d\S*)?")
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d))?(?::\d\d)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)


def _wrong_arguments(tool: ToolCall, terms: AgreedTerms, started: datetime | None) -> str | None:
    days, times, party, note = _terms_given(tool, started)
    wrong = differences(terms, days, times, party, started.date() if started else None)
    return " and ".join(wrong) + note if wrong else None


def _terms_given(
    tool: ToolCall, started: datetime | None
) -> tuple[list[date], list[time], int | None, str]:
    """Only values that can mean one thing: ISO dates, clock times and a party. Then a remark."""
    days: list[date] = []
    times: list[time] = []
    party, note = None, ""
    for key, value in _leaves(_decoded(tool.arguments), "", MAX_DEPTH):
        text = str(value).strip()
        if _PARTY_KEY.search(key) and re.fullmatch(r"\d{1,4}", text):
            party = int(text)
        if _OTHER_TIME.search(key) or not _TIME_KEY.search(key):
            continue
        with suppress(ValueError, OverflowError):
            if _STAMP.fullmatch(text):
                moment = datetime.fromisoformat(text)
                if moment.tzinfo is UTC:
                    zone = started.tzinfo if started and started.tzinfo else UTC
                    moment = moment.astimezone(zone)
                    note = f" ({text}, read in {zone}: see --timezone)"
                days.append(moment.date())
                times += [moment.time()] if moment.time() != time() else []
            elif (clock := _CLOCK.fullmatch(text)) and (clock[2] or clock[3]):
                times += _readings(int(clock[1]), int(clock[2] or 0), clock[3], clock[1])
    return days, times, party, note


def _readings(hour: int, minute: int, half: str | None, written: str) -> list[time]:
    if half:
        return [time(hour % 12 + 12 * (half.lower() == "p"), minute)]
    # "7:30" may be either half of the day, and "07:30" is the morning.
    return [time(hour, minute), *([time(hour + 12, minute)] if len(written) == 1 else [])]


def _leaves(value: object, key: str, depth: int) -> Iterator[tuple[str, object]]:
    """Each plain value, with the words of the keys that lead to it."""
    if isinstance(value, Mapping) and depth:
        for name, inner in value.items():
            words = _folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))
            yield from _leaves(inner, f"{key} {words}", depth - 1)
    elif isinstance(value, str | int):
        yield key, value
