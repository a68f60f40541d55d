import asyncio
import re
import socket
import ssl
import subprocess
from contextlib import suppress

import dns.rdata
import pytest

from offhook.audio.dtmf import KeyDetector
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import count
from offhook.errors import SettingsError, Unreachable, UsageError
from offhook.legs.sip import SipSettings, TrunkSettings, open_sip_phone
from offhook.server.certificates import write_certificates
from tests.legs.support import (
    BUSINESS,
    CALLER,
    PATIENCE_SECONDS,
    BabblingVoice,
    answered_by,
    port_of,
)
from tests.legs.trunk import PASSWORD, USER, header, running_trunk
from tests.support import needs
from tests.support.network import free_port

pytestmark = pytest.mark.peers
needs.module("baresip")

RTP_HEADER_BYTES = 12
MU_LAW_TYPE = 0
VOUCHED_FOR = (
    'From: "Alex <sip:+14635550199@x>;verstat=forged" <sip:4635550142@trunk.example>;tag=1',
    "P-Asserted-Identity: <tel:+14635550142;verstat=TN-Validation-Passed>",
    "To: <sip:14635550100@trunk.example>",
)


def phone_on(trunk, password=PASSWORD, number=CALLER, **settings):
    account = TrunkSettings(server=trunk.server, user=USER, password=password)
    return open_sip_phone(SipSettings(number=number, trunk=account, **settings), BabblingVoice())


def serving(cert, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context


async def keys_on_the_wire(trunk, leg, keys):
    await leg.press(keys)
    await leg.say("Done")
    audio = b""
    while len(audio) < count(800) or not trunk.packets.empty():
        packet = await asyncio.wait_for(trunk.packets.get(), PATIENCE_SECONDS)
        audio += packet[RTP_HEADER_BYTES:] if packet[1] & 0x7F == MU_LAW_TYPE else b""
    return KeyDetector().feed(MU_LAW.decode(audio))


async def test_a_number_goes_through_the_trunk_with_digest_auth_and_tones_if_it_takes_no_events():
    async with running_trunk() as trunk:
        async with phone_on(trunk, transport="udp") as phone:
            leg = await phone.dial("(463) 555-0100")
            assert not phone.shares_call_id(BUSINESS)
            assert (leg.info.dialled, leg.info.in_band) == (BUSINESS, True)
            assert await keys_on_the_wire(trunk, leg, "#1#") == "#1#"
        register, invite, unregister = trunk.accepted
    assert register.startswith("REGISTER") and "expires=0" in unregister
    assert invite.startswith(f"INVITE sip:{BUSINESS}@{trunk.server}")
    assert CALLER in header(invite, "P-Asserted-Identity")
    assert any(message.startswith("BYE") for message in trunk.seen)


async def test_a_trunk_may_take_no_register_and_know_us_by_another_name():
    async with running_trunk() as trunk:
        account = TrunkSettings(
            server=trunk.server, user="desk", auth_user=USER, password=PASSWORD, register=False
        )
        settings = SipSettings(number=CALLER, trunk=account, transport="udp")
        async with open_sip_phone(settings, BabblingVoice()) as phone:
            await phone.dial(BUSINESS)
    [invite] = trunk.accepted
    assert invite.startswith("INVITE") and "sip:desk@" in header(invite, "From")


async def test_a_wrong_password_names_the_setting():
    async with running_trunk() as trunk:
        with pytest.raises(SettingsError, match="`password`"):
            async with phone_on(trunk, "wrong", transport="udp"):
                pass


async def test_the_trunks_password_never_answers_anothers_challenge():
    async with (
        running_trunk() as trunk,
        running_trunk(host="127.0.0.2") as stranger,
        phone_on(trunk, transport="udp") as phone,
    ):
        with pytest.raises(Unreachable):
            await phone.dial(f"sip:desk@{stranger.server}")
    assert stranger.seen and not stranger.accepted


async def test_a_refused_number_never_reaches_the_trunk():
    async with running_trunk() as trunk, phone_on(trunk, transport="udp") as phone:
        for target in "911", f"sip:911@{trunk.server}", f"sip:19005550100@{trunk.server}":
            with pytest.raises(UsageError, match="never dials"):
                await phone.dial(target)
    assert not trunk.invited.is_set()


async def test_giving_up_on_a_ringing_call_cancels_it():
    async with running_trunk(answers=False) as trunk, phone_on(trunk, transport="udp") as phone:
        dialling = asyncio.create_task(phone.dial(BUSINESS))
        await trunk.invited.wait()
        dialling.cancel()
        await trunk.cancelled.wait()
        with pytest.raises(asyncio.CancelledError):
            await dialling


async def test_a_call_from_the_trunk_carries_its_numbers_and_verstat():
    async with running_trunk() as trunk, phone_on(trunk, number=BUSINESS, transport="udp") as phone:
        answered = answered_by(phone)
        trunk.ring(port_of(phone), BUSINESS, *VOUCHED_FOR)
        assert await trunk.replies.get() == 200
        leg = await answered.get()
        await leg.say("Hello")
    assert (leg.info.caller, leg.info.dialled) == (CALLER, BUSINESS)
    assert leg.info.attestation == "TN-Validation-Passed"
    assert not any(message.startswith("INVITE") for message in trunk.seen)


async def test_with_a_trunk_nobody_else_can_ring():
    async with running_trunk() as trunk, phone_on(trunk, transport="udp") as phone:
        answered = answered_by(phone)
        async with running_trunk(host="127.0.0.2") as stranger:
            for user in USER, "offhook":
                stranger.ring(port_of(phone), user, *VOUCHED_FOR)
                assert 400 <= await stranger.replies.get() < 500
    assert answered.empty()


async def test_a_trunk_gets_tls_and_encrypted_audio_by_default(certificates):
    async with (
        running_trunk(serving(certificates.cert, certificates.key)) as trunk,
        phone_on(trunk, ca_file=certificates.ca) as phone,
    ):
        assert await keys_on_the_wire(trunk, await phone.dial(BUSINESS), "#1#") == ""
    assert "RTP/SAVP" in trunk.accepted[1]


@pytest.mark.parametrize("trusted", ["the system's authorities", "another authority"])
async def test_an_untrusted_certificate_is_refused(certificates, tmp_path, trusted):
    ca_file = write_certificates(tmp_path).ca if trusted == "another authority" else None
    async with running_trunk(serving(certificates.cert, certificates.key)) as trunk:
        with pytest.raises(Unreachable, match="trusted certificate"):
            async with phone_on(trunk, ca_file=ca_file):
                pass
    assert not trunk.seen


@pytest.mark.parametrize("name", ["localhost", "other.example"])
async def test_a_trusted_certificate_must_be_in_the_trunks_name(tmp_path, name):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = (
        f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=DNS:{name}"
    )
    command = [needs.program("openssl"), *request.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    async with running_trunk(serving(cert, key)) as trunk:
        with suppress(Unreachable):
            async with phone_on(trunk, ca_file=cert):
                pass
    assert bool(trunk.seen) == (name == "localhost")


async def test_a_direct_callers_own_verstat_is_not_believed():
    settings = SipSettings(number=BUSINESS)
    async with running_trunk() as stranger, open_sip_phone(settings, BabblingVoice()) as phone:
        answered = answered_by(phone)
        stranger.ring(port_of(phone), BUSINESS, *VOUCHED_FOR)
        info = (await answered.get()).info
    assert (info.caller, info.attestation) == (CALLER, None)


def unregistered(server, allow=(), **settings):
    account = TrunkSettings(server=server, user=USER, register=False, allow=allow)
    return open_sip_phone(SipSettings(number=BUSINESS, trunk=account, **settings), BabblingVoice())


async def test_only_allowed_networks_ring_and_a_refusal_names_the_setting(caplog):
    async with (
        running_trunk() as trunk,
        running_trunk(host="127.0.0.5") as second,
        running_trunk(host="127.0.0.8") as stranger,
        unregistered(trunk.server, ("127.0.0.4/30",), transport="udp") as phone,
    ):
        answered = answered_by(phone)
        for junk in b"", b"\r\n\r\n", b"\xff" * 900, b"INVITE x SIP/2.0\r\nno colon\r\n\r\n":
            second.udp.sendto(junk, ("127.0.0.1", port_of(phone)))
        for each, status in (stranger, 403), (second, 200), (trunk, 200):
            each.ring(port_of(phone), BUSINESS, *VOUCHED_FOR)
            assert await each.replies.get() == status
        await answered.get(), await answered.get()
    assert answered.empty()
    [warning] = caplog.messages
    assert "127.0.0.8" in warning and "`allow`" in warning


async def test_the_stacks_own_port_takes_no_call(monkeypatch):
    ports, bind = [], socket.socket.bind

    def noting(self, address):
        bind(self, address)
        ports.append(self.getsockname()[1])

    async with running_trunk() as trunk, running_trunk(host="127.0.0.2") as stranger:
        monkeypatch.setattr(socket.socket, "bind", noting)
        async with unregistered(trunk.server, transport="udp") as phone:
            answered = answered_by(phone)
            for port in set(ports):
                stranger.ring(port, BUSINESS, *VOUCHED_FOR, "X-Offhook-Gateway: 0")
            assert {await stranger.replies.get(), await stranger.replies.get()} == {403, 486}
    assert answered.empty()


async def test_a_carrier_connects_to_us_by_tls_and_sees_only_the_public_address(
    certificates, tmp_path
):
    pem = tmp_path / "ours.pem"
    pem.write_bytes(certificates.cert.read_bytes() + certificates.key.read_bytes())
    settings = {"certificate": pem, "public_address": "203.0.113.7", "rtp_ports": (21001, 21200)}
    async with (
        running_trunk(serving(certificates.cert, certificates.key)) as trunk,
        unregistered(trunk.server, ca_file=certificates.ca, **settings) as phone,
    ):
        answered, context = answered_by(phone), ssl.create_default_context(cafile=certificates.ca)
        line = asyncio.create_task(
            trunk.ring_by_tls(context, port_of(phone), BUSINESS, *VOUCHED_FOR)
        )
        await (await answered.get()).hang_up()
        while not trunk.seen[-1].startswith("BYE"):
            await asyncio.sleep(0.01)
    await line
    answer = next(each for each in trunk.seen if each.startswith("SIP/2.0 200"))
    assert f"@203.0.113.7:{port_of(phone)};transport=tls>" in header(answer, "Contact")
    assert set(re.findall(r"IN IP4 (\S+)", answer)) == {"203.0.113.7"}
    assert 21001 <= int(re.search(r"m=audio (\d+) RTP/SAVP", answer)[1]) < 21200
    assert not re.search("Route|Gateway|SIP/2.0/UDP", "".join(trunk.seen))


async def test_a_silent_address_gives_way_to_the_next_in_the_srv_records(monkeypatch):
    monkeypatch.setattr("offhook.legs.sip.transport.SILENCE_SECONDS", 0.2)

    async def resolve(name, kind, lifetime):
        assert (name, kind) == ("_sip._udp.carrier.example", "SRV")
        records = f"20 0 {trunk.server.partition(':')[2]} localhost.", f"10 0 {dead} localhost."
        return [dns.rdata.from_text("IN", "SRV", record) for record in records]

    monkeypatch.setattr("dns.asyncresolver.resolve", resolve)
    account = TrunkSettings(server="carrier.example", user=USER, password=PASSWORD)
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", dead := free_port()))
        silent.settimeout(1)
        settings = SipSettings(number=CALLER, trunk=account, transport="udp")
        async with running_trunk() as trunk, open_sip_phone(settings, BabblingVoice()) as phone:
            await phone.dial(BUSINESS)
        assert silent.recv(8) == b"REGISTER"
    assert trunk.accepted[1].startswith(f"INVITE sip:{BUSINESS}@carrier.example")


async def test_a_phone_that_we_called_directly_may_hang_up_but_not_ring():
    async with (
        running_trunk() as trunk,
        running_trunk(host="127.0.0.2", challenges=False) as desk,
        phone_on(trunk, transport="udp") as phone,
    ):
        leg = await phone.dial(f"sip:desk@{desk.server}")
        desk.ring(port_of(phone), USER, *VOUCHED_FOR)
        assert await desk.replies.get() == 403
        desk.hang_up(port_of(phone), desk.accepted[0])
        await asyncio.wait_for(leg.ended.wait(), PATIENCE_SECONDS)


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"public_address": "calls.example"}, "IP address"),
        ({"public_address": "203.0.113.7"}, "phone.trunk"),
        ({"rtp_ports": (10000, 10099)}, "200 ports for 50 calls"),
        ({"rtp_ports": (20000, 10000)}, "rtp_ports"),
    ],
)
def test_a_wrong_network_setting_is_named(wrong, named):
    with pytest.raises(ValueError, match=named):
        SipSettings(**wrong)
