from datetime import timedelta
from types import SimpleNamespace

import pytest

from offhook.runtime import clock
from tests.server.dashboard.scene import open_scene, staff_of
from tests.server.dashboard.venues import RESTAURANT, SALON


@pytest.fixture
async def scene(world):
    return await open_scene(world)


@pytest.fixture
def skip(monkeypatch):
    """Moves the date that access sees. Sleeping would run each hour's sweeps on the way."""

    def by(**length):
        seconds = timedelta(**length).total_seconds()
        later = SimpleNamespace(timestamp=lambda: clock.timestamp() + seconds)
        monkeypatch.setattr("offhook.server.dashboard.access.clock", later)

    return by


@pytest.fixture
async def salon(world):
    """Its staff, logged in. It is noon on Tuesday 4 June 2030."""
    return await staff_of(world, SALON)


@pytest.fixture
async def restaurant(world):
    return await staff_of(world, RESTAURANT)
