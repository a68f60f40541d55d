"""Whole calls in real speech. Each runs in real time."""

import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import pytest

from benchmarks.handshake import handshake
from offhook.business.calendar import open_calendar
from offhook.calls.events import Exchanged, Pressed
from offhook.calls.tasks import Book
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.server.configured import open_configured_runtime
from tests.legs.speech.rig import NUMBER, TUESDAY, calling, settings_of, table_on_friday, told
from tests.support.network import free_port

pytestmark = [
    pytest.mark.peers,
    pytest.mark.alone,
    pytest.mark.timeout(400),
    # The line's timing and the processor's rounding cannot be pinned, and either can cost a word.
    pytest.mark.flaky(reruns=2),
]


@pytest.fixture
def take(request):
    """A rerun gets another, since a take that is misheard here would be misheard again."""
    return request.node.execution_count


async def test_the_dialtone_handshake_lands_with_a_bot_that_greets_at_pickup(tmp_path, take):
    async with calling(tmp_path, "dialtone", take=take) as caller:
        call = await handshake(caller)
    assert call.landed, call.turns


async def test_a_menu_of_two_levels_is_navigated_to_a_booking(tmp_path, take):
    async with calling(tmp_path, "menu", take=take) as caller:
        report = await caller.call(NUMBER, table_on_friday())

    keys = [e.keys for e in report.events if isinstance(e, Pressed) and e.speaker == "us"]
    assert keys[-2:] == ["2", "2"], told(report)
    assert (report.outcomes[0].status, report.label) == ("booked", "agent_asserted"), told(report)
    assert "Friday January 8 at 7:00 PM" in report.outcomes[0].summary


@asynccontextmanager
async def cable(to_port):
    """Yields a port that leads to `to_port`, and a function that cuts it for good."""
    writers = []

    async def pour(reader, writer):
        with suppress(OSError):
            while data := await reader.read(4096):
                writer.write(data)
        writer.close()

    async def join(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
        writers.extend([writer, far_writer])
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    def cut():
        server.close()
        for writer in writers:
            writer.transport.abort()

    async with await asyncio.start_server(join, "127.0.0.1", 0) as server:
        try:
            yield server.sockets[0].getsockname()[1], cut
        finally:
            cut()


async def test_a_call_whose_https_is_cut_midway_finishes_by_voice_with_one_booking(tmp_path, take):
    def cut_before_we_can_confirm(event):
        if isinstance(event, Exchanged) and (event.speaker, event.about) == ("us", "book"):
            cut()

    async with cable(port := free_port()) as (public_port, cut):
        server = {"listen": f"127.0.0.1:{port}", "public_url": f"https://127.0.0.1:{public_port}"}
        async with calling(tmp_path, "clinic", server=server, take=take) as caller:
            report = await caller.call(
                NUMBER,
                Book("check-up"),
                card=server["public_url"] + WELL_KNOWN_PATH,
                on_event=cut_before_we_can_confirm,
            )

    assert report.session, told(report)
    assert report.outcomes[0].status == "booked", told(report)
    assert report.receipt["outcome_channel"] == "voice"
    config = settings_of(tmp_path)
    async with open_configured_runtime(config) as runtime:
        desk = await open_calendar(runtime, "business", config.business.desk)
        bookings = await desk.between(TUESDAY, TUESDAY + timedelta(days=400))
    assert len(bookings) == 1, told(report)
