"""Starting baresip as the settings ask. Its defaults suit a softphone, so most are replaced."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import baresip

from offhook.errors import SettingsError, Unreachable, UsageError
from offhook.legs.sip.address import CALLER_HEADERS, SIP_PORTS, SipAddress
from offhook.legs.sip.settings import SipSettings

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
NO_MEDIA_SECONDS = 120
"""A call that has carried no packet for this long is over, though no BYE came."""
REGISTER_EVERY_SECONDS = 300
OFFER_WAIT_SECONDS = 1
REMEMBERED_OFFERS = 4096
UNREGISTER_SECONDS = 2

_STATUSES = {
    401: "it did not accept our credentials",
    403: "the call is forbidden",
    404: "there is no such number",
    407: "it did not accept our credentials",
    408: "no answer came",
    480: "nobody is available",
    486: "the line is busy",
    488: "we share no codec, or only one side uses SRTP",
    603: "it was declined",
}
_CALL_ID = re.compile(r"^(?:call-id|i)[ \t]*:[ \t]*(\S+)", re.IGNORECASE | re.MULTILINE)
_EVENTS_OFFERED = re.compile(r"^a=rtpmap:\d+ telephone-event/", re.IGNORECASE | re.MULTILINE)


class Offers(logging.Filter):
    """Which peers take keys as events. baresip only tells by its trace of SIP messages."""

    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._takes_events: dict[str, bool] = {}
        self._changed = asyncio.Event()

    def filter(self, record: logging.LogRecord) -> bool:
        """Read one message, and keep it from every log: it may hold a digest or SRTP keys."""
        head, _, body = record.getMessage().partition("\r\n\r\n")
        if head.startswith("RX") and "m=audio" in body and (call_id := _CALL_ID.search(head)):
            offered = _EVENTS_OFFERED.search(body) is not None
            self._loop.call_soon_threadsafe(self._note, call_id[1], offered)
        return False

    async def takes_events(self, call_id: str) -> bool:
        """The trace comes by another thread, so it may be a moment behind the call."""
        with suppress(TimeoutError):
            async with asyncio.timeout(OFFER_WAIT_SECONDS):
                while call_id not in self._takes_events:
                    self._changed.clear()
                    await self._changed.wait()
        return self._takes_events.get(call_id, False)

    def _note(self, call_id: str, offered: bool) -> None:
        self._takes_events[call_id] = offered
        if len(self._takes_events) > REMEMBERED_OFFERS:
            del self._takes_events[next(iter(self._takes_events))]
        self._changed.set()


@dataclass(frozen=True)
class Stack:
    address: SipAddress
    offers: Offers
    direct: baresip.UserAgent
    """Has no password, so a stranger's challenge can never draw the trunk's digest out of it."""
    trunk: baresip.UserAgent | None


@asynccontextmanager
async def open_stack(settings: SipSettings) -> AsyncIterator[Stack]:
    host, port = await asyncio.to_thread(_local_address, settings)
    offers = Offers()
    runtime = baresip.Runtime()
    runtime.on_dead = lambda: log.critical("The SIP stack has stopped. Restart to make calls.")
    with _quietly(offers):
        try:
            await runtime.start(_config(settings, host, port))
        except baresip.BaresipError as error:
            raise UsageError(f"The phone could not start: {error}.") from error
        try:
            # With a trunk, only the trunk's agent may be found under our number.
            user = "offhook" if settings.trunk else settings.number or "offhook"
            transport = settings.transport_in_use
            address = SipAddress(user, host, port, None if transport == "udp" else transport)
            async with _trunk_agent(runtime, settings) as trunk:
                direct = await _agent(runtime, settings, address, answers=trunk is None)
                yield Stack(address, offers, direct, trunk)
        finally:
            await runtime.close()


@contextmanager
def _quietly(offers: Offers) -> Iterator[None]:
    """Keep baresip's lines from the program's log: they hold numbers and peers' text."""
    everything, trace = logging.getLogger("baresip"), logging.getLogger("baresip.native.sip")
    everything.propagate = False
    trace.setLevel(logging.DEBUG)
    trace.addFilter(offers)
    try:
        yield
    finally:
        trace.removeFilter(offers)


def _config(settings: SipSettings, host: str, port: int) -> baresip.Config:
    transport = settings.transport_in_use
    lines = {
        # baresip puts TLS one port above the one that it is given.
        "sip_listen": f"{host}:{port - 1 if transport == 'tls' else port}",
        "sip_transports": transport,
        "sip_trans_def": transport,
        "sip_verify_server": "yes",
        "dns_getaddrinfo": "yes",
        "call_hold_other_calls": "no",
        # Nothing is played to a speaker, so a packet is wanted the moment that it arrives.
        "audio_jitter_buffer_type": "off",
    }
    if transport == "tls":
        lines |= _tls_lines(settings)
    if settings.trunk:
        lines["filter_registrar"] = transport
    ip = SipAddress(None, host).ip
    return baresip.Config(
        net_interface=None if ip and ip.is_unspecified else str(ip),
        expose_headers=CALLER_HEADERS,
        sip_trace=settings.dtmf == "auto",
        max_concurrent_calls=settings.max_calls,
        rtp_timeout=NO_MEDIA_SECONDS,
        extra_config_text="".join(f"{key} {value}\n" for key, value in lines.items()),
    )


def _tls_lines(settings: SipSettings) -> dict[str, str]:
    system = ssl.get_default_verify_paths().cafile
    authorities = settings.ca_file or (Path(system) if system else None)
    if authorities is None:
        raise SettingsError("This system has no file of TLS authorities. Set `ca_file`.")
    files = {"sip_cafile": authorities, "sip_certificate": settings.certificate}
    # baresip carries on without a file that it cannot read, and later fails every handshake.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        trial.load_verify_locations(authorities)
        if settings.certificate:
            trial.load_cert_chain(settings.certificate)
    except OSError as error:
        names = " or ".join(str(path) for path in files.values() if path)
        raise SettingsError(f"Cannot use {names} for TLS: {error.strerror}.") from error
    return {key: f'"{path}"' for key, path in files.items() if path}


def _local_address(settings: SipSettings) -> tuple[str, int]:
    """baresip cannot say which port it took, so one is chosen for it."""
    listen = settings.listen_address
    if listen is None:
        listen = SipAddress(None, _facing(settings.trunk.address) if settings.trunk else LOOPBACK)
    family = socket.AF_INET6 if listen.host.startswith("[") else socket.AF_INET
    kind = socket.SOCK_DGRAM if settings.transport_in_use == "udp" else socket.SOCK_STREAM
    try:
        with socket.socket(family, kind) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
            probe.bind((str(listen.ip), listen.port or 0))
            return listen.host, probe.getsockname()[1]
    except OSError as error:
        raise SettingsError(
            f"The phone cannot listen on {listen.server}: {error.strerror}. Change `listen`."
        ) from error


def _facing(server: SipAddress) -> str:
    """Our address on the way to `server`. Connecting a UDP socket sends nothing."""
    family = socket.AF_INET6 if server.host.startswith("[") else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((server.host.strip("[]"), SIP_PORTS[0]))
            ours: str = probe.getsockname()[0]
    except OSError as error:
        raise Unreachable(
            f"Cannot find the trunk {server.host}: {error.strerror}. "
            "If it has only SRV records, set `listen`."
        ) from error
    return f"[{ours}]" if family == socket.AF_INET6 else ours


async def _agent(
    runtime: baresip.Runtime,
    settings: SipSettings,
    address: SipAddress,
    *,
    answers: bool,
    password: str = "",
    auth_user: str | None = None,
    registers: bool = False,
) -> baresip.UserAgent:
    srtp = settings.transport_in_use == "tls" if settings.srtp is None else settings.srtp
    options = {"catchall=yes": answers, "mediaenc=srtp-mand": srtp, "video_codecs=none": True}
    try:
        account = baresip.Account(
            user=address.user or "",
            domain=address.server,
            password=password,
            auth_user=auth_user,
            reg_interval=REGISTER_EVERY_SECONDS if registers else 0,
            transport=settings.transport_in_use,
            extra_params=tuple(option for option, wanted in options.items() if wanted),
        )
        # A far end's REFER would have us dial a number that nobody here chose.
        return await baresip.UserAgent.create(runtime, account, transfer_policy="reject")
    except (ValueError, baresip.BaresipError) as error:
        raise SettingsError(f"The SIP account under [phone] cannot be used: {error}.") from error


@asynccontextmanager
async def _trunk_agent(
    runtime: baresip.Runtime, settings: SipSettings
) -> AsyncIterator[baresip.UserAgent | None]:
    trunk = settings.trunk
    if trunk is None:
        yield None
        return
    agent = await _agent(
        runtime,
        settings,
        SipAddress(trunk.user, trunk.address.host, trunk.address.port),
        answers=True,
        password=trunk.password,
        auth_user=trunk.auth_user,
        registers=trunk.register,
    )
    if not trunk.register:
        yield agent
        return
    try:
        await agent.register()
    except baresip.RegistrationError as error:
        if error.status in (401, 403, 407):
            raise SettingsError(
                f"{trunk.server} refused us ({error.status}). Check `user` and `password`."
            ) from error
        reason = explain(error.status, error.reason, settings)
        raise Unreachable(f"Could not register with {trunk.server}: {reason}") from error
    agent.on(_warn_if_unregistered)
    try:
        yield agent
    finally:
        with suppress(baresip.BaresipError):
            await agent.unregister(timeout=UNREGISTER_SECONDS)


def _warn_if_unregistered(event: baresip.StackEvent) -> None:
    if event.event is baresip.Event.REGISTER_FAIL:
        log.warning("Registering with the trunk failed. Calls may not reach us until it succeeds.")


def explain(status: int | None, reason: str, settings: SipSettings) -> str:
    """Why a request failed, as a sentence. A reason that comes with a status is the peer's text."""
    if status:
        return f"{_STATUSES.get(status, 'it was refused')} (SIP {status})."
    cause = re.sub(r" \[\d+\]$", "", reason).lower() or "no answer came"
    if settings.transport_in_use == "tls":
        return f"{cause}. It must take TLS, with a trusted certificate in its own name."
    return f"{cause}."
