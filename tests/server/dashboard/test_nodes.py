import asyncio

import pytest
from msgspec import structs

from tests.server.dashboard.scene import Scene, login_link
from tests.support.nats import running_nats
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, open_world


@pytest.mark.peers
async def test_one_nodes_dashboard_shows_a_call_on_another_and_edits_its_settings(
    tmp_path, certificates, resolver, postgres
):
    with running_nats() as nats:
        shared = {"business": CLINIC, "database": await postgres.new_url(), "nats": nats.url}
        async with open_world(tmp_path, certificates, resolver) as world:
            first = world.config("clinic.example", **shared)
            second = structs.replace(world.config("clinic.example", **shared), data=first.data)
            answering = await world.stack.enter_async_context(world.open(first, CLINIC_NUMBER))
            serving = await world.stack.enter_async_context(world.open(second, "+14635550199"))
            staff = await Scene(world, serving, None).visitor(serving, logged_in=False)
            link = await login_link(answering, "business")
            await staff.post(link.removeprefix(answering.runtime.public_url))

            leg = await world.network.phone(CALLER_NUMBER).dial(CLINIC_NUMBER)
            while CALLER_NUMBER not in (await staff.get("/dashboard/live")).text:
                assert not leg.ended.is_set()
            await leg.hang_up()

            while "463-555-0142" not in (await staff.get("/dashboard")).text:
                await asyncio.sleep(0.05)
            while (await staff.get("/dashboard/live")).words:
                await asyncio.sleep(0.05)

            settings = await staff.get("/dashboard/desk/business/settings")
            await staff.press(settings, "Add", "answers", question="Parking?", answer="Behind.")
            async with asyncio.timeout(20):  # sooner than a node reads the edits again unasked
                while not answering.business.settings.answers:
                    await asyncio.sleep(0.05)
