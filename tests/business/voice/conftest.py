import pytest


@pytest.fixture
async def clinic(world):
    return await world.business()


@pytest.fixture
async def caller(world):
    return await world.caller()
