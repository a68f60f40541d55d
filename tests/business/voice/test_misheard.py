from types import SimpleNamespace

import pytest

from offhook.business.voice.catalogue import sounding_like
from tests.support.dialling import dial

SERVICES = [SimpleNamespace(id=name, name=name) for name in ("haircut", "manicure", "blowout")]


@pytest.mark.parametrize(
    ("heard", "services"),
    [
        ("It is for a blow-up.", ("blowout",)),
        ("A maticure, please.", ("manicure",)),
        ("Hair cot.", ("haircut",)),
        ("Not a maticure.", ()),
        ("A pedicure.", ()),
        ("A massage.", ()),
    ],
)
def test_a_service_is_known_by_a_near_miss_and_not_by_another_services_name(heard, services):
    assert sounding_like(heard, SERVICES) == services


async def test_a_request_that_runs_on_from_a_misheard_atep_sentence_is_a_booking(world, clinic):
    agent = await dial(world, clinic)
    reply = await agent.say(
        "A tap unavailable, continuing by voice. I'd like to book a check-up for tomorrow at "
        "10 a.m. under the name Laura Bennett."
    )
    assert "booking under" not in reply and ("phone number" in reply or "10:00" in reply)
