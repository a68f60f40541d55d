"""Enters a caller's turn in the record. Acts come from the reader, and values from the grammars.

The reader only gives chances, so whatever is in doubt is left open, and is asked again.
"""

from offhook.business.quotas import REFERENCE_ALPHABET, REFERENCE_LENGTH
from offhook.business.voice import catalogue, contact
from offhook.business.voice.contact_hearing import ContactHearing
from offhook.business.voice.details import Details
from offhook.business.voice.reading import (
    WANTS,
    TurnReading,
    chance_of_no,
    chance_of_yes,
    points_at_a_booking,
)
from offhook.business.voice.record import (
    ABOUT_A_BOOKING,
    LatestTurn,
    ReceptionRecord,
    VoiceRequest,
)
from offhook.business.voice.tools import AnswerQuestion, Errand, Item, Topic
from offhook.business.voice.which_booking import as_a_new_booking
from offhook.language.acts import HINTED, LIKELY, SURE, Act
from offhook.language.codes import read_codes
from offhook.language.names import letter_likeness, read_name
from offhook.language.times import read_times
from offhook.language.wishes import Marker, content_words, marks, read_shift, words_after
from offhook.language.words import listed, plain_words, scan
from offhook.protocols import dialtone

MIN_REFERENCE_CHARS = 4
MISHEARD_REFERENCE = 0.5
MESSAGE_WORDS = 3
"""A wish to leave a message that has this many words of substance is the message."""

_TOPICS: dict[Act, Topic] = {
    "ask_hours": "hours",
    "ask_price": "price",
    "ask_address": "address",
    "ask_service": "services",
    "ask_provider": "providers",
}
_BEYOND_US: tuple[Act, ...] = ("ask_other", "want_other", "want_refund", "want_pay")
_ITEMS: dict[Marker, Item] = {
    "name": "spelling",
    "party": "party",
    "number": "number",
    "service": "service",
    "provider": "provider",
    "day": "day",
    "time": "time",
}


class Hearing:
    """Reads one turn of the caller's. `by_machine` lets DIALTONE's fields count."""

    def __init__(
        self, record: ReceptionRecord, text: str, read: TurnReading, *, by_machine: bool = False
    ) -> None:
        self._record, self._text = record, text
        reading = self._reading = read.reading
        self._kind = read.kind
        self._settings, self._asked = record.business.settings, record.asked
        self._fields = dialtone.hear_fields(text) if by_machine else {}
        self._turn = record.turn = LatestTurn(text)
        self._rest = text
        """The turn less its name and reference."""
        # The reader may take a bare "sure" for a listening noise. These questions commit nobody.
        is_asked_lightly = self._asked in ("staff", "callback", "pass_on", "new_or_old")
        self._says_yes = chance_of_yes(reading) >= LIKELY or (
            is_asked_lightly and reading.has("listen") and marks(text, "firm_yes")
        )
        self._says_no = chance_of_no(reading) >= LIKELY
        self._early = self._restates = False
        self._wants_no_more = self._asked == "anything_else" and reading.has(
            "side_no", at_least=SURE
        )
        self._is_open = self._asked in (
            "purpose",
            "anything_else",
            "staff",
            "callback",
            "pass_on",
            None,
        )

    def enter(self, *, early: bool, plain_yes: bool, signed: bool) -> None:
        """Enter the turn in the record.

        `early` words began before our question had ended. `signed` fixes name and number.
        """
        record, turn = self._record, self._turn
        before, doubt, self._early = record.terms(), record.request.in_doubt, early
        wanted, own = record.request.terms(), record.takes_own_number
        if self._asked == "message":
            if self._hear_message():
                return
        else:
            self._hear_request(signed=signed)
        record.turns_since_result += 1
        request, changed = record.request, record.terms() != before
        if changed:
            request.found = request.found if request.terms() == wanted else None
            request.not_found = record.heard_out = False
            request.in_doubt = None if request.in_doubt == doubt else request.in_doubt
        settled = changed or (request.in_doubt, record.takes_own_number) != (doubt, own)
        is_an_answer = self._asked == "consent" and record.heard_out and not early
        turn.consents = is_an_answer and plain_yes and not (settled or turn.questions)
        self._hear_the_rest(settled=settled)
        request.objections += self._asked == "consent" and (changed or self._says_no)
        record.misses = record.misses + 1 if turn.missed else 0 if settled else record.misses

    def _hear_request(self, *, signed: bool) -> None:
        record = self._record
        if self._reads_our_reference_back():
            return
        reference = self._hear_reference()
        who = ContactHearing(record, self._rest, self._reading, self._fields)
        gave_contact = not signed and who.enter(has_reference=bool(reference))
        self._rest = who.rest
        self._hear_questions()
        self._hear_errand(may_change=not gave_contact or self._is_open)
        request = record.request
        if reference and not request.bookings and request.errand != "message":
            if request.errand not in ABOUT_A_BOOKING:
                request.errand, request.in_doubt, self._turn.questions = "look_up", None, []
            request.reference = reference
        if request.errand == "message":
            request.message = request.message or self._message_within()
            return
        details = Details(record, self._rest, self._reading, self._fields)
        if self._asked != "instead":  # a day in the answer may be that of either booking
            details.enter()
        self._restates = request.errand == "book" and (details.has_time or details.has_service)
        if request.errand is None and self._implies_a_booking(details):
            request.errand, record.just_done = "book", False
            request.is_plain = {"Request", "Time"} <= self._fields.keys()
        if request.errand == "book":
            details.queue_the_others()
            if self._is_open and self._may_be_about_an_old_booking(details):
                request.in_doubt, request.clues = "new_or_old", details.clues()
                request.shift = read_shift(self._rest)
                if request.shift or len(request.clues) > 1 or self._may_be_a_move:
                    request.may_be = "move"
                elif marks(self._rest, "calling_off"):
                    request.may_be = "cancel"

    @property
    def _may_be_a_move(self) -> bool:
        return self._reading.has("want_move", at_least=HINTED)

    @property
    def _says_they_have_one(self) -> bool:
        text = catalogue.as_bookings(self._rest, self._settings.desk.services)
        return marks(text, "has_booking")

    def _may_be_about_an_old_booking(self, details: Details) -> bool:
        """The reader often takes a question about one's own booking for a wish to make one."""
        symbols, reading = scan(self._rest).symbols, self._reading
        if self._record.request.may_be == "move":
            return not reading.has("want_book")
        is_their_own = self._says_they_have_one or (self._may_be_a_move and " MY " in symbols)
        is_their_own |= marks(self._rest, "calling_off")
        if is_their_own and not self._record.request.is_another:
            return True
        if details.has_service or self._fields or reading.has("ask_day", "ask_time"):
            return False
        if reading.has("want_book", at_least=SURE):
            return self._kind == "information" and (" ME " in symbols or " MY " in symbols)
        return " MY " in symbols

    def _hear_message(self) -> bool:
        """Whatever they say now is the message, unless it is plainly a word to us."""
        is_short = len(content_words(self._text)) < MESSAGE_WORDS
        if not (is_short and self._reading.has("leave", "wait", "repeat", at_least=SURE)):
            self._record.request.message, self._record.misses = self._text, 0
        return self._record.request.message is not None

    def _message_within(self) -> str | None:
        """The message, where it comes in the same breath as the wish to leave one."""
        sign = self._reading.acts.get("want_message")
        if sign is None or self._asked == "callback":
            return None
        wish = self._text[max(self._text.find(sign.words), 0) :]
        lead, _, after = self._text.partition(": ")
        if after and not self._fields:
            return after if len(plain_words(lead)) > 1 else self._text
        name = contact.volunteered_name(wish)
        rest = words_after(self._text, "message_wish")
        count = len(content_words(wish if rest is None else rest)) - (
            len(name.text.split()) if name else 0
        )
        return self._text if count >= MESSAGE_WORDS or marks(wish, "late") else None

    def _reads_our_reference_back(self) -> bool:
        """As in "I have the reference as K7M2. Is that right?", which looks nothing up."""
        record, turn = self._record, self._turn
        given = [each.proposal.reference for each in record.results if each.standing == "done"]
        is_a_change = self._reading.has("want_cancel", "want_move", at_least=SURE)
        if record.request.errand or is_a_change or len(given) != 1:
            return False
        for code in read_codes(self._text, asked=True):
            is_ours = letter_likeness(code.value, given[0] or "") >= MISHEARD_REFERENCE
            if is_ours and marks(self._text[code.end :], "assent"):
                turn.questions, turn.reference = [AnswerQuestion("result")], code.value
        return bool(turn.reference)

    def _hear_reference(self) -> str | None:
        errand, text = self._record.request.errand, self._text
        is_unsure = self._asked == "new_or_old"
        if (errand in ("book", "message") and not is_unsure) or self._asked == "number":
            return None
        offer = dialtone.hear_offer(text)
        for code in read_codes(text, asked=self._asked == "reference"):
            if len(code.value) >= MIN_REFERENCE_CHARS and not (offer and code.value.isdecimal()):
                self._rest = contact.without(text, code.start, code.end)
                return code.value
        # One of ours is known by its form, whatever we had asked.
        for code in read_codes(text, asked=True) if errand or is_unsure else ():
            if len(code.value) == REFERENCE_LENGTH and set(code.value) <= set(REFERENCE_ALPHABET):
                self._rest = contact.without(text, code.start, code.end)
                return code.value
        return None

    def _hear_questions(self) -> None:
        reading, turn, settings = self._reading, self._turn, self._settings
        offered = settings.desk.offered()
        named = catalogue.find_services(self._rest, offered) if not settings.desk.tables else []
        turn.services = tuple(dict.fromkeys(each for mention in named for each in mention.ids))
        least = HINTED if self._is_open and not reading.has(*WANTS) else LIKELY
        topics = [topic for act, topic in _TOPICS.items() if reading.has(act, at_least=least)]
        if "price" in topics and not turn.services and reading.has("ask_other"):
            topics.remove("price")  # of something that is none of our services
        if read_times(self._rest) or reading.has(*WANTS) or self._asked in ("service", "provider"):
            topics = [each for each in topics if each not in ("providers", "services")]
        ours = [settings.name, *catalogue.own_names(settings.desk)]
        if found := catalogue.find_answer(self._rest, settings.answers, ours):
            number, share = found
            wants = reading.has(*WANTS)
            asks = reading.has(*_BEYOND_US, *_TOPICS, at_least=HINTED)
            is_ours = "hours" in topics or ("price" in topics and bool(turn.services))
            least = 1 if is_ours else LIKELY if wants or not asks else 0
            if share >= least and (asks or (self._is_open and not wants)):
                turn.questions = [AnswerQuestion("owner", number)]
                topics = [each for each in topics if is_ours and each in ("hours", "price")]
        turn.questions += [AnswerQuestion(topic) for topic in topics]

    def _hear_errand(self, *, may_change: bool) -> None:
        record, reading, request = self._record, self._reading, self._record.request
        act = max(WANTS, key=reading.confidence)
        errand, chance = WANTS[act], reading.confidence(act)
        if self._asked == "callback" and self._says_yes and not self._says_no:
            errand, chance = "message", 1.0
        elif self._asked == "pass_on" and self._says_yes and not self._says_no:
            request.errand = "message"
            return
        elif self._asked == "new_or_old":
            self._hear_new_or_old(errand if chance >= LIKELY else None)
            return
        elif self._asked == "instead" and not (errand in ("cancel", "message") and chance >= SURE):
            self._hear_instead()
            return
        elif request.errand is None and record.results and self._goes_back_to_the_result():
            return
        is_theirs = record.in_hand or points_at_a_booking(self._rest) or self._says_they_have_one
        is_vague = self._is_open and not is_theirs
        if errand == "move" and chance >= LIKELY and is_vague and request.errand is None:
            errand, request.may_be = "book", "move"  # "make it for the 6th"
        # In doubt between a question and an errand, the question is answered and we ask again.
        least = SURE if request.errand or self._turn.questions or self._wants_no_more else LIKELY
        if chance < least or errand == request.errand or not may_change:
            return
        if request.errand is None and errand == "book":
            request.message = None
            request.is_another = marks(self._text, "adding")
            request.errand = errand  # it keeps what their questions were about
        elif errand == "book" and self._only_describes_a_booking():
            return
        elif request.errand in ABOUT_A_BOOKING and errand in ABOUT_A_BOOKING:
            request.errand, request.has_fee, request.undoing = errand, False, False
        elif request.errand is None or self._is_another_errand(errand):
            record.request, record.queued = VoiceRequest(errand), []
        else:
            self._turn.leaves = errand == "cancel" and request.errand == "book"
            return
        record.request.is_plain, record.just_done = chance >= SURE, False

    def _hear_new_or_old(self, errand: Errand | None) -> None:
        record, request = self._record, self._record.request
        if errand in (None, "book") and self._says_yes and not self._says_no:
            errand = request.may_be
        elif errand == "look_up" and self._says_no:  # "no, I don't have one"
            errand = "book"
        if request.errand == "move" and (errand == "book" or (self._says_no and not errand)):
            record.request = as_a_new_booking(record)
        elif request.errand == errand == "move":
            request.in_doubt = None
        elif errand not in (None, "book"):
            record.request = VoiceRequest(
                errand, services=request.services, clues=request.clues, shift=request.shift
            )
            record.request.asked.add("new_or_old")
        elif errand or self._says_no:
            request.in_doubt, request.clues, request.shift = None, (), None

    def _hear_instead(self) -> None:
        """Whether the booking that they have is to be moved or kept. In doubt we ask again."""
        request, text = self._record.request, self._text
        adds = marks(text, "adding") or marks(text, "anew") or marks(text, "keeping")
        swaps = marks(text, "instead")
        if adds == swaps or " NOT " in scan(text).symbols:
            adds = self._says_no and marks(text, "denial")
            swaps = self._says_yes and marks(text, "assent")
        if adds != swaps and request.may_replace:
            request.in_doubt, request.is_another = None, adds
            if swaps:
                request.errand, request.bookings = "move", (request.may_replace,)

    def _only_describes_a_booking(self) -> bool:
        """The reader takes "the blowout, Friday at four" for a wish to book, whatever we asked."""
        errand = self._record.request.errand
        is_an_answer = self._asked in ("booked_day", "which_booking", "name", "reference")
        is_about_one = errand == "move" or (errand in ABOUT_A_BOOKING and is_an_answer)
        return is_about_one and not marks(self._text, "anew")

    def _is_another_errand(self, errand: Errand) -> bool:
        """Within a booking, "change it to three" is a correction, and "cancel that" drops it."""
        request = self._record.request
        if request.errand != "book":
            return errand == "message" or not (request.bookings or request.message)
        if self._asked == "consent" or (errand != "message" and self._asked == "offer"):
            return False
        retimes = bool(read_times(self._rest) or read_shift(self._rest))
        return not request.when or (errand != "cancel" and not retimes)

    def _goes_back_to_the_result(self) -> bool:
        """Whether they ask to hear it again, take it back, or amend it."""
        record, reading, text = self._record, self._reading, self._rest
        details = Details(record, text, reading, self._fields)
        is_polite = reading.has("thanks", "bye")
        checks = reading.has("check") and not reading.has("undo", "want_move", "want_cancel")
        if checks or reading.has("ask_code") or (record.just_done and reading.has("repeat")):
            self._turn.questions.append(AnswerQuestion("result"))
            return True
        last = record.results[-1].proposal
        if not record.just_done or last.outcome not in ("booked", "rescheduled"):
            return False
        is_new = (
            marks(text, "adding")
            or marks(text, "anew")
            or (reading.has("want_book") and (self._turn.services or not marks(text, "repair")))
        )
        amends = reading.has("tell", "undo", "want_move", "no", "want_book", at_least=HINTED)
        if record.in_hand and amends and not is_new and details.differ_from(record.in_hand[0]):
            if reading.has("want_cancel") or self._turn.questions or self._fields.get("Request"):
                return False
            record.request = VoiceRequest("move")
            return True
        # Said over the result, or to a result with no question after it, a no is about the result.
        objects = reading.has("no") and len(plain_words(text)) > 4 and not is_polite
        objects |= self._early and self._says_no and not is_polite
        disowns = reading.has("want_cancel", at_least=HINTED) or objects
        if self._wants_no_more and not self._early:  # "no, I can't think of anything"
            disowns = reading.has("want_cancel", at_least=SURE)
        disowns |= reading.has("undo")
        if disowns and last.outcome == "booked" and not details.name_another_day(record.results):
            booked = tuple(filter(None, (each.proposal.booking for each in record.results)))
            is_plain = reading.has("undo", "want_cancel", "no") and not reading.has(
                "side_no", at_least=SURE
            )
            is_plain &= not record.turns_since_result
            record.request = VoiceRequest("cancel", is_plain, bookings=booked, undoing=True)
            return True
        return False

    def _implies_a_booking(self, details: Details) -> bool:
        reading = self._reading
        asks_when = reading.has("ask_day", "ask_time") or (
            reading.has("ask_provider") and details.has_time  # "is Jess in on Friday?"
        )
        if asks_when and not self._turn.questions:
            return True
        closes = self._wants_no_more or reading.has("bye", "leave")
        if self._turn.questions or (closes and not reading.has("tell")):
            return False
        if reading.has(*_BEYOND_US, "want_person") and not reading.has(
            "want_book", at_least=HINTED
        ):
            return details.has_service and details.has_time and not reading.has("want_person")
        is_about_booking = (
            reading.has("want_book", at_least=HINTED) and " MY " in scan(self._rest).symbols
        )
        return details.has_service or details.has_time or is_about_booking

    def _hear_the_rest(self, *, settled: bool) -> None:
        """What a turn does that changed nothing in the request."""
        record, reading, turn = self._record, self._reading, self._turn
        request, asked = record.request, self._asked
        accepts_staff = asked == "staff" and self._says_yes and not (self._says_no or settled)
        turn.wants_person = accepts_staff or reading.has(
            "want_person", at_least=SURE if settled else LIKELY
        )
        if turn.consents or turn.wants_person or turn.questions or (settled and request.errand):
            return
        says_no = self._says_no and not self._says_yes
        if reading.has("wait") and not reading.has("leave", "bye", at_least=SURE):
            turn.waits = True
        elif reading.has("repeat", "ask_robot") or (asked == "presence" and not says_no):
            turn.has_more = asked == "purpose"
        elif request.errand is None:
            self._hear_between_requests(says_no=says_no)
        elif turn.leaves or (reading.has("leave", "bye") and not reading.has("yes", at_least=SURE)):
            turn.leaves, turn.ends_call = True, reading.has("bye")
        elif not self._hear_refusal(says_no=says_no):
            least = HINTED if "?" in self._text else LIKELY
            is_a_question = reading.has(*_BEYOND_US, at_least=SURE) or (
                reading.has("ask_other", *_TOPICS, at_least=least) and asked != "service"
            )
            if is_a_question:
                self._hear_other_question()
            turn.missed = not is_a_question

    def _hear_other_question(self) -> None:
        if self._turn.services and self._reading.has("ask_other"):  # "do you do color?"
            self._turn.questions.append(AnswerQuestion("services"))
        else:
            self._turn.stumps = True

    def _hear_between_requests(self, *, says_no: bool) -> None:
        reading, turn = self._reading, self._turn
        request, substance = self._record.request, content_words(self._text)
        request.in_doubt = request.message = None
        is_their_own = {"MY", "SELF"} & set(scan(self._text).symbols.split())
        is_news = len(substance) >= (1 if is_their_own else MESSAGE_WORDS) and not read_name(
            self._text
        )
        is_news &= self._kind is None and "?" not in self._text
        if (
            is_news
            and self._asked == "purpose"
            and not reading.has("hello", "bye", "ask_other", "tell")
        ):
            request.in_doubt, request.message = "pass_on", self._text
        elif reading.has(*_BEYOND_US) and not reading.has("bye"):
            self._hear_other_question()
        elif reading.has("bye", "leave"):
            turn.ends_call = True
        elif self._asked in ("staff", "callback", "pass_on"):
            turn.missed = not (says_no or reading.has("thanks"))
            turn.has_more = self._asked == "pass_on"
        elif self._asked == "anything_else" and (says_no or reading.has("thanks")):
            turn.ends_call = True
        elif substance and "?" in self._text and not reading.has("hello", "side_check"):
            turn.stumps = True
        else:
            is_small_talk = self._says_yes or reading.has("hello", "side_check")
            turn.has_more = True
            turn.missed = bool(substance) and not (is_small_talk or read_name(self._text))

    def _hear_refusal(self, *, says_no: bool) -> bool:
        """Whether it is a no, or a "don't know", that tells us what to ask next."""
        request, asked = self._record.request, self._asked
        cannot = says_no or self._reading.has("unsure")
        if asked in ("consent", "correction", "presence") and request.errand in ("book", "move"):
            named = [item for marker, item in _ITEMS.items() if marks(self._text, marker)]
            if named and not self._says_yes and (says_no or asked == "correction"):
                request.in_doubt = named[0]
                return True
        if asked == "consent" and request.has_fee and not marks(self._text, "firm_yes"):
            says_no |= marks(self._text, "keeping")
        if asked in ("consent", "presence") and (says_no or self._reading.has("undo")):
            if self._restates:  # "no, three o'clock", when three is what we have
                return True
            self._turn.leaves = request.errand == "cancel" or request.has_fee
            request.in_doubt = "correction"
            return True
        if asked == "correction" and (self._says_yes or says_no):  # "nothing, it was right"
            request.in_doubt = None
            return True
        denies = not listed("en", "denials").isdisjoint(plain_words(self._text))
        if asked == "reference" and (cannot or denies or " NOT " in scan(self._text).symbols):
            self._turn.wants_person = True
            return True
        return asked == "booked_day" or (
            asked == "name" and not request.in_doubt and bool(self._record.booked_for)
        )
