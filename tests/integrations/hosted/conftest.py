import json
from contextlib import AsyncExitStack

import msgspec
import pytest

from offhook.integrations.hosted.role import account_class
from offhook.server.config import Config
from tests.cli.conftest import command as command
from tests.cli.conftest import home as home
from tests.cli.conftest import sit_down as sit_down
from tests.cli.conftest import terminal as terminal
from tests.support import needs
from tests.support.hosted import STAND_INS


@pytest.fixture
async def stand_in(_clock_first, vendor):
    needs.module(vendor)
    async with STAND_INS[vendor]().running() as running:
        yield running


@pytest.fixture
async def open_account(virtual_time, vendor, stand_in, new_runtime):
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(new_runtime())

        async def open_(**more):
            (settings,) = msgspec.convert({vendor: stand_in.table(**more)}, Config).hosted
            return await stack.enter_async_context(account_class(settings).open(runtime, settings))

        yield open_


@pytest.fixture
async def account(open_account):
    return await open_account()


@pytest.fixture
def settings_file(home, vendor, stand_in):
    lines = [f"{key} = {json.dumps(value)}" for key, value in stand_in.table().items()]
    text = "\n".join(["[server]", 'listen = "127.0.0.1:0"', f"[{vendor}]", *lines])
    (home / "offhook.toml").write_text(text)
    return home / "offhook.toml"
