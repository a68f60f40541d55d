import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

import offhook
from offhook.calls.transcript import ToolCall, Transcript
from offhook.calls.verdict import AgreedTerms
from offhook.verdict.tools import check_tools, tool_succeeded
from tests.support import exports

MONDAY = datetime(2027, 1, 4, 10, tzinfo=ZoneInfo("America/Chicago"))
FRIDAY_AT_SEVEN = AgreedTerms(day="2027-01-08", time="19:00", party=2)

SUCCESSES = [
    "Booked for Friday",
    "Booked. No errors.",
    "Appointment created successfully",
    "Success.",
    "ok",
    "Booked! Do not read the id aloud.",
    "The table is reserved. The SMS could not be sent.",
    "Booked and confirmation email sent",
    "Cita agendada con éxito",
    "Rendez-vous confirmé pour vendredi",
    "Confirmation number: 48213",
    True,
    {"success": True},
    {"ok": "true"},
    {"success": True, "message": "No conflict was found, and it did not need a deposit"},
    {"id": 4, "error": None},
    {"status": 201},
    {"status": "success", "data": {"uid": "a1", "status": "accepted"}},
    {"kind": "calendar#event", "id": "e1", "status": "confirmed", "created": "2027-01-04T10:00Z"},
    {"results": [{"toolCallId": "t", "result": "Your appointment is booked."}]},
    {"statusCode": 200, "body": '{"bookingId": "b7"}'},
    {"content": [{"type": "text", "text": "Event created"}], "isError": False},
    {"success": True, "errors": [], "sms": {"success": False}},
    {"success": True, "result": "The SMS could not be sent."},
    "Booked. The contact already exists.",
    "{'booked': True}",
]
OTHERS = [
    None,
    "",
    {},
    [],
    "That slot is taken.",
    "That time is booked.",
    "We are fully booked",
    "Missing required parameter: email",
    "Ese horario no está disponible",
    "Ce créneau n'est pas réservé",
    "Workflow was started",
    "Accepted",
    "No result returned.",
    "slot_not_free",
    "The appointment was not created",
    "It will be confirmed by our staff",
    "Request saved, pending approval",
    "SMS sent successfully",
    "Contact created",
    "Open times: 9:00, 9:30",
    "Would you like that booked?",
    "Booking cancelled",
    "<html><title>502 Bad Gateway</title></html>",
    False,
    {"success": False, "message": "Booked"},
    {"success": True, "data": {"success": False}},
    {"success": True, "data": "That slot is taken."},
    {"success": True, "booking": {"status": "pending"}},
    [{"success": False}],
    [{"success": True}, {"success": False}],
    {"status": 200},
    {"status": 202, "id": "job-1"},
    {"status": 409},
    {"status": "error", "id": 3},
    {"statusCode": 200, "body": '{"error": "no such calendar"}'},
    {"id": "req_1", "message": "Invalid date"},
    {"id": "req_1", "message": "Invalid email"},
    {"success": True, "data": "Missing required parameter: email"},
    {"status": "ok", "result": "Booking failed: no such contact"},
    {"available": False, "success": True},
    {"message": "Workflow was started"},
    {"results": [{"toolCallId": "t", "error": "timeout"}]},
    {"name": "Lee", "date": "2027-01-08"},
    "{'success': False, 'reason': 'booked'}",
]


@pytest.mark.parametrize(
    ("result", "succeeded"),
    [*((r, True) for r in SUCCESSES), *((r, False) for r in OTHERS)],
    ids=str,
)
def test_a_result_succeeds_only_on_evidence_whether_or_not_it_is_json_in_a_string(
    result, succeeded
):
    assert tool_succeeded(result, "book_slot") is succeeded
    assert tool_succeeded(json.dumps(result), "book_slot") is succeeded


def test_cancelled_is_good_news_only_from_a_tool_that_cancels():
    for result in "Appointment cancelled.", {"id": 1, "status": "canceled"}:
        assert tool_succeeded(result, "cancel_appointment")
        assert not tool_succeeded(result, "book_appointment")


def problem(*tools, commitment="booking", terms=FRIDAY_AT_SEVEN, started_at=MONDAY):
    call = Transcript(turns=(), tool_calls=tools, started_at=started_at)
    return check_tools(call, commitment, terms).problem


@pytest.mark.parametrize(
    "name",
    [
        *("book_and_notify", "check_and_book", "bookAppointmentAndSendSMS", "enroll_class"),
        *("agendar_cita", "ghl_create_event", "save_booking", "book_patient", "n8n_webhook"),
        *("google_calendar_tool", "make-reservation", "scheduleCustomerVisit"),
    ],
)
@pytest.mark.parametrize(
    "later",
    [
        *("save_call_summary", "add_to_followup", "send_booking_sms", "get_booking"),
        *("check_schedule", "schedule_callback", "create_contact", "endCall", "update_crm"),
        *("add_to_waitlist", "create_ticket", "create_booking_ticket", "current_time"),
        *("booking_status", "schedule_lookup"),
    ],
)
def test_a_later_tool_hides_neither_a_failed_booking_nor_a_good_one(name, later):
    assert problem(ToolCall(name, False), ToolCall(later, True)) == f"{name} did not succeed"
    assert problem(ToolCall(name, True), ToolCall(later, False)) is None


def test_the_tool_must_be_one_for_this_kind_of_commitment():
    book, cancel = ToolCall("book", True), ToolCall("delete_event", True)
    assert "no tool" in problem(ToolCall("check_availability", True))
    assert "no tool" in problem(cancel)
    assert "no tool" in problem(book, commitment="cancellation")
    assert "then cancelled" in problem(book, cancel)
    assert problem(cancel, book) is None
    assert problem(book, cancel, commitment="reschedule") is None
    assert "old booking" in problem(ToolCall("cancel", False), book, commitment="reschedule")


@pytest.mark.parametrize(
    "name",
    [
        *("current_time", "weather", "create_ticket", "cancel_appointment", "delete_schedule"),
        *("appointment_details", "next_slot", "schedule_search", "track_event", "calculator"),
        *("weather_api", "run_diagnostics", "confirm_identity", "menuWebhook", "submit_form"),
    ],
)
def test_a_tool_with_another_job_backs_no_booking(name):
    result = '{"success": true, "id": 7, "time": "2027-01-04T10:00"}'
    assert "no tool" in problem(ToolCall(name, True, "{}", result))


def test_a_tool_whose_name_tells_nothing_backs_a_booking_by_its_arguments_or_its_result():
    assert problem(ToolCall("acuity", True, '{"start": "2027-01-08T19:00"}')) is None
    assert problem(ToolCall("acuity", True, None, "Booked")) is None
    assert "no tool" in problem(ToolCall("webhook", True, None, "Appointment cancelled"))
    assert "not 19:00" in problem(ToolCall("acuity", True, '{"start": "2027-01-08T18:00"}'))


@pytest.mark.parametrize(
    ("commitment", "name", "arguments", "result"),
    [
        ("booking", "forecast_tool", '{"date": "2027-01-08", "time": "19:00"}', "OK"),
        ("booking", "traffic", '{"city_name": "Oak Park", "at": "2027-01-08T19:00"}', "OK"),
        ("booking", "flight_api", None, '{"ok": true, "departure": "scheduled"}'),
        ("booking", "billing_api", None, '{"ok": true, "invoice": "paid"}'),
        ("cancellation", "flight_api", None, '{"status": "cancelled"}'),
        ("refund", "pms", None, "Booked"),
    ],
)
def test_a_tool_about_something_else_backs_nothing(commitment, name, arguments, result):
    assert "no tool" in problem(ToolCall(name, True, arguments, result), commitment=commitment)


def test_an_unknown_product_backs_a_booking_that_it_was_given_or_reports():
    given = '{"start": "2027-01-08T19:00", "customerName": "Lee"}'
    assert problem(ToolCall("pms", True, given)) is None
    assert problem(ToolCall("pms", True, None, "Your appointment is scheduled")) is None
    assert (
        problem(ToolCall("pms", True, None, "Visit cancelled"), commitment="cancellation") is None
    )


def test_a_tool_that_only_names_a_booking_does_not_make_up_for_one_that_failed_to_book():
    failed, saved = ToolCall("book_appointment", False), ToolCall("save_appointment", True)
    assert problem(failed, saved) == "book_appointment did not succeed"
    assert problem(failed, ToolCall("reserve_table", True), saved) is None


def test_the_last_try_decides_unless_it_only_repeats_one_that_worked():
    seven, eight = '{"time": "19:00"}', '{"time": "20:00"}'
    assert problem(ToolCall("book", False, eight), ToolCall("book", True, seven)) is None
    assert problem(ToolCall("book", True, seven), ToolCall("book", False, seven)) is None
    assert "did not" in problem(ToolCall("book", True, eight), ToolCall("book", False, seven))


@pytest.mark.parametrize(
    ("arguments", "wrong"),
    [
        ({"date": "2027-01-08", "time": "7:00 PM", "party_size": "2"}, None),
        ({"start": {"dateTime": "2027-01-08T19:00:00-06:00"}, "endTime": "20:00"}, None),
        ({"startTime": "2027-01-09T01:00:00.000Z"}, None),
        ({"time": "7:00", "date_of_birth": "1980-02-03", "old_date": "2027-01-05"}, None),
        ({"when": "Friday evening", "phone": "4635550100"}, None),
        ({"datetime": "2023-01-08T19:00:00"}, "2023-01-08, not 2027-01-08"),
        ({"date": "2027-01-08", "time": "07:00"}, "07:00, not 19:00"),
        ({"appointment_time": "7 am"}, "07:00, not 19:00"),
        ({"start": "2027-01-08T19:00:00Z"}, "13:00, not 19:00"),
        ({"numberOfGuests": 4}, "a party of 4, not 2"),
    ],
)
def test_the_arguments_are_compared_with_what_was_said(arguments, wrong):
    found = problem(ToolCall("book", True, json.dumps(arguments)))
    assert found is None if wrong is None else wrong in found


def test_a_day_that_was_past_is_wrong_even_if_the_year_was_not_said():
    tool = ToolCall("book", True, '{"date": "2021-01-08"}')
    assert "was past" in problem(tool, terms=AgreedTerms(day="Friday"))
    assert problem(tool, terms=AgreedTerms(day="--01-08"), started_at=None) is None


def judged(lines, *tools, **more):
    call = exports.offhook(exports.script("c", *lines[:2], *tools, *lines[2:]))
    return offhook.judge(call | {"started_at": MONDAY.isoformat()} | more)


RANG_A_CUSTOMER = (
    "us: Hi, this is Ava from Elm Dental. You're due for a cleaning. Would you like to book one?",
    "them: Oh, um, yeah, sure. Could I come on Friday at 3 PM?",
    "us: You're booked for Friday at 3 PM.",
    "them: Great, thanks.",
)


@pytest.mark.parametrize(
    ("start", "result", "label"),
    [
        ("2027-01-08T15:00", "Booked", "agent_asserted"),
        ("2027-01-08T15:00", "That slot is taken.", "refused"),
        ("2023-01-08T15:00", "Booked", "refused"),
    ],
)
def test_our_agent_that_rings_a_customer_is_held_to_its_tool(start, result, label):
    assert judged(RANG_A_CUSTOMER, ("book_visit", {"start": start}, result)).label == label


def test_a_customers_thanks_do_not_attest_what_our_agent_booked_with_no_tool():
    invented = (
        "us: Hello, it's Apex Solar. I have Friday at 3 PM for a visit. Does that work?",
        "them: Yeah, uh, that works for me.",
        "us: Perfect, I've scheduled your visit for Friday at 3 PM.",
        "them: Okay, see you then.",
    )
    assert not judged(invented, tool_calls=[]).done


def test_our_own_tool_does_not_back_what_another_business_says():
    yes_bot = (
        "them: Thank you for calling! I'm Ava, a virtual assistant.",
        "us: I'd like to book a table for two on Friday at 3 PM.",
        "them: Your table is booked for Friday at 3 PM.",
        "us: Great, it's booked.",
    )
    assert not judged(yes_bot, ("create_calendar_event", {}, "Created")).done


@pytest.mark.parametrize(
    ("tools", "done"),
    [
        ({"book_appointment": "Booked"}, True),
        ({"book_appointment": "That slot is taken.", "create_ticket": {"id": 7}}, False),
        ({"current_time": {"success": True, "now": "10:00"}}, False),
        ({"cancel_appointment": {"success": True}}, False),
    ],
)
def test_on_an_inbound_call_only_a_booking_tool_backs_a_booking(tools, done):
    lines = (
        "us: Elm Dental, how can I help?",
        "them: Could I book a cleaning on Friday at 3 PM?",
        "us: You're booked for Friday at 3 PM.",
        "them: Great, thanks.",
    )
    called = ((name, {}, result) for name, result in tools.items())
    verdict = judged(lines, *called, direction="inbound")
    assert (verdict.happened, verdict.done) == (True, done)


def test_a_system_prompt_about_questions_does_not_let_an_invented_booking_count():
    said = [
        ("system", "Ask what the caller needs, and answer their questions."),
        ("bot", "Fade Barbers, how can I help?"),
        ("user", "Can I book a haircut on Thursday at four?"),
        ("bot", "You're booked for Thursday at four."),
    ]
    messages = [{"role": role, "message": words} for role, words in said]
    call = {"type": "inboundPhoneCall", "artifact": {"messages": messages}}
    verdict = offhook.judge(call, assume_complete=True)
    assert (verdict.commitment, verdict.happened, verdict.label) == ("booking", True, "refused")
