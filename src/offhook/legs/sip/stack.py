"""Starting baresip as the settings ask. Its defaults suit a softphone, so most are replaced."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import baresip
from cachetools import FIFOCache

from offhook.errors import SettingsError, Unreachable, UsageError
from offhook.legs.sip.address import CALLER_HEADERS, SipAddress
from offhook.legs.sip.audio_ports import keep_on_loopback
from offhook.legs.sip.gateway import NO_CONNECTION, NOT_IN_DNS, PASS_HEADER, Ping, TrunkGateway
from offhook.legs.sip.settings import SipSettings, TrunkSettings
from offhook.legs.sip.transport import PeerAddress, TlsContexts, locate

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
    """Reads the SDP in baresip's trace: which peers take keys as events, and our audio ports."""

    def __init__(self, *, on_loopback: bool) -> None:
        super().__init__()
        self._on_loopback = on_loopback
        self._loop = asyncio.get_running_loop()
        self._takes_events: FIFOCache[str, bool] = FIFOCache(REMEMBERED_OFFERS)
        self._changed = asyncio.Event()

    def filter(self, record: logging.LogRecord) -> bool:
        """Read one message, and keep it from every log: it may hold a digest or SRTP keys."""
        head, _, body = record.getMessage().partition("\r\n\r\n")
        if head.startswith("RX") and "m=audio" in body and (call_id := _CALL_ID.search(head)):
            offered = _EVENTS_OFFERED.search(body) is not None
            self._loop.call_soon_threadsafe(self._note, call_id[1], offered)
        elif head.startswith("TX") and "m=audio" in body and self._on_loopback:
            keep_on_loopback(body)
        return False

    async def takes_events(self, call_id: str) -> bool:
        """Whether the peer on this call takes keys as telephone events.

        The trace comes by another thread, so it may be a moment behind the call.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(OFFER_WAIT_SECONDS):
                while call_id not in self._takes_events:
                    self._changed.clear()
                    await self._changed.wait()
        return self._takes_events.get(call_id, False)

    def _note(self, call_id: str, offered: bool) -> None:
        self._takes_events[call_id] = offered
        self._changed.set()


@dataclass(frozen=True)
class Stack:
    address: SipAddress
    offers: Offers
    direct: baresip.UserAgent
    """Has no password, so a stranger's challenge can never draw the trunk's digest out of it."""
    trunk: baresip.UserAgent | None
    gateway: TrunkGateway | None


@asynccontextmanager
async def open_stack(settings: SipSettings) -> AsyncIterator[Stack]:
    transport = settings.transport_in_use
    shown = None if transport == "udp" else transport
    if settings.trunk is None:
        listen = _free_port(settings.listen_address or SipAddress(None, LOOPBACK), transport)
        address = SipAddress(settings.number or "offhook", _host(listen), listen.port, shown)
        async with _running(settings, listen, listen.ip, transport) as (runtime, offers):
            direct = await _agent(runtime, settings, address, None, answers=True)
            yield Stack(address, offers, direct, None, None)
        return
    async with (
        _gateway(settings, settings.trunk) as (gateway, local, inner),
        _running(settings, inner, _audio_ip(settings, local), "udp") as (runtime, offers),
        _trunk_agent(runtime, settings, settings.trunk, gateway) as trunk,
    ):
        # Only the trunk's agent may be found under our number.
        address = SipAddress("offhook", _host(local), local.port, shown)
        direct = await _agent(runtime, settings, address, gateway, answers=False)
        yield Stack(address, offers, direct, trunk, gateway)


async def ping_trunk(settings: SipSettings, trunk: TrunkSettings) -> Ping | None:
    """How the trunk answers a request that neither rings nor registers. None if it does not."""
    async with _gateway(settings, trunk) as (gateway, _, _):
        return await gateway.ping()


@asynccontextmanager
async def _gateway(
    settings: SipSettings, trunk: TrunkSettings
) -> AsyncIterator[tuple[TrunkGateway, PeerAddress, PeerAddress]]:
    """Yields the gateway, our address on the network, and where baresip is to listen."""
    transport, given = settings.transport_in_use, settings.listen_address
    is_v6 = (given or trunk.address).host.startswith("[")
    tls = _tls_contexts(settings) if transport == "tls" else None
    trunk_at = await locate(trunk.address, transport, socket.AF_INET6 if is_v6 else socket.AF_INET)
    named = given and given.ip and not given.ip.is_unspecified
    ours = given.host if given and named else _facing(trunk, trunk_at)
    listen = _free_port(given or SipAddress(None, ours), transport)
    local = PeerAddress(ours.strip("[]"), listen.port)
    # Not on loopback, as baresip sends audio only from an address that it listens on.
    inner = _free_port(SipAddress(None, ours), "udp")
    async with aclosing(TrunkGateway(settings, trunk, tls, local)) as gateway:
        await gateway.open(listen, inner, trunk_at)
        yield gateway, local, inner


@asynccontextmanager
async def _running(
    settings: SipSettings, listen: PeerAddress, audio_ip: str, transport: str
) -> AsyncIterator[tuple[baresip.Runtime, Offers]]:
    offers = Offers(on_loopback=ip_address(audio_ip).is_loopback)
    runtime = baresip.Runtime()
    runtime.on_dead = lambda: log.critical("The SIP stack has stopped. Restart to make calls.")
    with _quietly(offers):
        try:
            await runtime.start(_config(settings, listen, audio_ip, transport))
        except baresip.BaresipError as error:
            raise UsageError(f"The phone could not start: {error}.") from error
        try:
            yield runtime, offers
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


def _config(
    settings: SipSettings, listen: PeerAddress, audio_ip: str, transport: str
) -> baresip.Config:
    lines = {
        # baresip puts TLS one port above the one that it is given.
        "sip_listen": str(listen._replace(port=listen.port - (transport == "tls"))),
        "sip_transports": transport,
        "sip_trans_def": transport,
        "sip_verify_server": "yes",
        "dns_getaddrinfo": "yes",
        "call_hold_other_calls": "no",
        # Nothing is played to a speaker, so a packet is wanted the moment that it arrives.
        "audio_jitter_buffer_type": "off",
    }
    if transport == "tls":
        # baresip carries on without a file that it cannot read, and later fails every handshake.
        _tls_contexts(settings)
        files = {"sip_cafile": _authorities(settings), "sip_certificate": settings.certificate}
        lines |= {key: f'"{path}"' for key, path in files.items() if path}
    if settings.rtp_ports:
        first, last = settings.rtp_ports
        lines["rtp_ports"] = f"{first + first % 2}-{last}"  # baresip rounds down to an even port
    return baresip.Config(
        net_interface=None if ip_address(audio_ip).is_unspecified else audio_ip,
        expose_headers=(*CALLER_HEADERS, PASS_HEADER),
        sip_trace=True,
        max_concurrent_calls=settings.max_calls,
        rtp_timeout=NO_MEDIA_SECONDS,
        extra_config_text="".join(f"{key} {value}\n" for key, value in lines.items()),
    )


def _authorities(settings: SipSettings) -> Path:
    if path := settings.ca_file or ssl.get_default_verify_paths().cafile:
        return Path(path)
    raise SettingsError("This system has no file of TLS authorities. Set `ca_file`.")


def _tls_contexts(settings: SipSettings) -> TlsContexts:
    authorities, accepting = _authorities(settings), None
    try:
        connecting = ssl.create_default_context(cafile=authorities)
        if settings.certificate:
            connecting.load_cert_chain(settings.certificate)
            accepting = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            accepting.load_cert_chain(settings.certificate)
    except OSError as error:
        names = " or ".join(str(path) for path in (authorities, settings.certificate) if path)
        raise SettingsError(f"Cannot use {names} for TLS: {error.strerror}.") from error
    return TlsContexts(connecting, accepting, private=settings.ca_file is not None)


def _free_port(listen: SipAddress, transport: str) -> PeerAddress:
    """baresip cannot say which port it took, so one is chosen for it."""
    family = socket.AF_INET6 if listen.host.startswith("[") else socket.AF_INET
    kind = socket.SOCK_DGRAM if transport == "udp" else socket.SOCK_STREAM
    try:
        with socket.socket(family, kind) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
            probe.bind((str(listen.ip), listen.port or 0))
            return PeerAddress(*probe.getsockname()[:2])
    except OSError as error:
        raise SettingsError(
            f"The phone cannot listen on {listen.server}: {error.strerror}. Change `listen`."
        ) from error


def _facing(trunk: TrunkSettings, trunk_at: list[PeerAddress]) -> str:
    """Our host on the way to the trunk. Connecting a UDP socket sends nothing."""
    if not trunk_at:
        raise Unreachable(f"Cannot find the trunk {trunk.address.host} in DNS.")
    family = socket.AF_INET6 if ":" in trunk_at[0].ip else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(trunk_at[0])
            return _host(PeerAddress(*probe.getsockname()[:2]))
    except OSError as error:
        raise Unreachable(f"Cannot reach the trunk {trunk.server}: {error.strerror}.") from error


def _audio_ip(settings: SipSettings, local: PeerAddress) -> str:
    """baresip leaves loopback out of "every interface"."""
    given = settings.listen_address
    return str(given.ip) if given and not ip_address(local.ip).is_loopback else local.ip


def _host(endpoint: PeerAddress) -> str:
    return str(endpoint).rpartition(":")[0]


async def _agent(
    runtime: baresip.Runtime,
    settings: SipSettings,
    address: SipAddress,
    gateway: TrunkGateway | None,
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
            registrar=gateway.proxy if gateway else None,
            reg_interval=REGISTER_EVERY_SECONDS if registers else 0,
            transport=settings.transport_in_use,
            extra_params=tuple(option for option, wanted in options.items() if wanted),
        ).aor()
        if gateway:  # which speaks UDP to baresip, whatever it speaks to the trunk
            account = account.replace(f";transport={settings.transport_in_use}>", ">", 1)
        # A far end's REFER would have us dial a number that nobody here chose.
        return await baresip.UserAgent.create(runtime, account, transfer_policy="reject")
    except (ValueError, baresip.BaresipError) as error:
        raise SettingsError(f"The SIP account under [phone] cannot be used: {error}.") from error


@asynccontextmanager
async def _trunk_agent(
    runtime: baresip.Runtime, settings: SipSettings, trunk: TrunkSettings, gateway: TrunkGateway
) -> AsyncIterator[baresip.UserAgent]:
    agent = await _agent(
        runtime,
        settings,
        SipAddress(trunk.user, trunk.address.host, trunk.address.port),
        gateway,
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
    if status == NOT_IN_DNS:
        return "its name was not found in DNS."
    if status == NO_CONNECTION:
        reason = "no connection could be made"
    elif status:
        return f"{_STATUSES.get(status, 'it was refused')} (SIP {status})."
    cause = re.sub(r" \[\d+\]$", "", reason).lower() or "no answer came"
    if settings.transport_in_use == "tls":
        return f"{cause}. It must take TLS, with a trusted certificate in its own name."
    return f"{cause}."
