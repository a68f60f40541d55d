"""Fixtures that every area shares."""

import os
import random
import secrets
import time
from pathlib import Path

import pytest

from offhook.runtime.context import open_runtime
from offhook.runtime.net.fetch import FetchSettings
from offhook.server.certificates import write_certificates
from offhook.testing import virtual_time as virtual
from tests.support import needs
from tests.support.network import EXAMPLE_HOSTS, StubResolver
from tests.support.parties import MIDDAY, open_world
from tests.support.postgres import running_postgres


def pytest_configure():
    """A caller with no card takes "today" from the machine's zone."""
    os.environ["TZ"] = "UTC"
    time.tzset()


@pytest.fixture
def virtual_start():
    """When virtual time begins. No test on it depends on the day when it is run."""
    return MIDDAY


@pytest.fixture
async def virtual_time(request, monkeypatch, virtual_start):
    """asyncio's clock and `runtime.clock` jump ahead whenever the loop is idle.

    References, nonces and challenges are seeded too, so that a spoken call repeats exactly.
    """
    seeded = random.Random(request.node.nodeid)
    monkeypatch.setattr(secrets, "choice", seeded.choice)
    monkeypatch.setattr(secrets, "randbelow", seeded.randrange)
    with virtual.virtual_time(virtual_start):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files that are kept beside the repository, not in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public test files in ../shared")
    return folder


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("tls"), EXAMPLE_HOSTS)


@pytest.fixture
def resolver():
    return StubResolver()


@pytest.fixture(scope="session")
def postgres():
    needs.module("asyncpg")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.peers)])
def database_server(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
async def database(database_server, monkeypatch):
    """The `database` setting for each kind of store: None, then an empty PostgreSQL's URL."""
    if database_server is None:
        return None
    from offhook.runtime.store.postgres import PostgresStore

    for name in ("open", "run", "read", "claim", "close"):
        monkeypatch.setattr(PostgresStore, name, _in_real_time(PostgresStore, name))
    with virtual.real_time():
        return await database_server.new_url()


def _in_real_time(cls, name):
    """PostgreSQL is another process, so virtual time must be told to wait for it."""
    method = getattr(cls, name)

    async def waited_for(*args, **options):
        with virtual.real_time():
            return await method(*args, **options)

    return waited_for


@pytest.fixture
def new_runtime(tmp_path, certificates, resolver):
    """`async with new_runtime(name, database=...)`: a runtime that may fetch from loopback."""

    def open_(name="state", public_url="https://business.example", **options):
        options.setdefault("fetch", FetchSettings(ca=certificates.ca, allow=("127.0.0.1",)))
        return open_runtime(tmp_path / name, public_url, resolver=resolver, **options)

    return open_


@pytest.fixture
def _clock_first(request):
    """Timers set on one clock would be wrong on the other, whichever order a test lists them in."""
    if "virtual_time" in request.fixturenames:
        request.getfixturevalue("virtual_time")


@pytest.fixture
async def runtime(_clock_first, new_runtime, database):
    """A runtime on each kind of store. For SQLite alone, use `new_runtime`."""
    async with new_runtime(database=database) as runtime:
        yield runtime


@pytest.fixture
def store(runtime):
    return runtime.store


@pytest.fixture
async def world(virtual_time, tmp_path, certificates, resolver):
    """Starts callers and businesses that reach each other, on virtual time."""
    async with open_world(tmp_path, certificates, resolver) as world:
        yield world
