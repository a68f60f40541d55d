"""Runs in the office of network.sh, and prints what came of each call as JSON.

The far phone is SIPp, which echoes audio, so a key that comes back has gone both ways.
"""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

from offhook.legs.sip import SipSettings, TrunkSettings, open_sip_phone
from offhook.server.doctor import telephone
from offhook.server.doctor.finding import FailedCheck
from tests.legs.support import BUSINESS, CALLER, BabblingVoice, answered_by, next_keys

HERE = Path(__file__).parent
CARRIER, SECOND, PUBLIC, FAR, STRANGER = (f"198.51.100.{host}" for host in (10, 11, 1, 20, 99))
LOGIN = {"server": f"{CARRIER}:5060", "password": "open sesame"}
KEYS = "#15#"
FORGOTTEN_SECONDS = 3
KNOCK = """
import socket, sys
with socket.socket(type=socket.SOCK_DGRAM) as probe:
    probe.settimeout(0.5)
    probe.connect(("10.0.0.2", int(sys.argv[1])))
    probe.send(b"?")
    try:
        probe.recv(1)
    except OSError as error:
        print(type(error).__name__, end="")
"""


def start(namespace, command, *more, output=sys.stderr):
    arguments = ["ip", "netns", "exec", namespace, *command.split(), *more]
    return subprocess.Popen(arguments, stdout=output, text=True)


def far_phone(scenario, options, at=FAR):
    common = f"-i {at} -p 5080 -mi {at} -rtp_echo -m 1 -nostdin -timeout 30s -timeout_error"
    return start("carrier", f"sipp {common} {options} -sf", HERE / scenario, output=subprocess.PIPE)


async def went_well(sipp):
    await asyncio.to_thread(sipp.communicate)
    return sipp.returncode == 0


async def echoed(leg):
    await leg.say("Hello")  # a carrier learns where to send audio from the first that it gets
    await leg.press(KEYS)
    return await next_keys(leg, len(KEYS))


async def be_called(answered, user):
    sipp = far_phone("calls.xml", f"{CARRIER} -s {user}")
    leg = await asyncio.wait_for(answered.get(), 15)
    keys = await echoed(leg)
    await leg.hang_up()
    return {"caller": leg.info.caller, "keys": keys, "far end content": await went_well(sipp)}


def fixed_address(**changes):
    trunk = TrunkSettings(
        **LOGIN, user=BUSINESS, auth_user="acme", register=False, allow=(f"{SECOND}/32",)
    )
    given = {"listen": "0.0.0.0:5060", "public_address": PUBLIC, "rtp_ports": (10000, 10199)}
    return SipSettings(number=BUSINESS, transport="udp", trunk=trunk, **given | changes)


async def without_registering():
    async with open_sip_phone(fixed_address(), BabblingVoice()) as phone:
        answered = answered_by(phone)
        yield "called", await be_called(answered, BUSINESS)

        sipp = far_phone("answers.xml", "")
        leg = await phone.dial(CALLER)
        keys = await echoed(leg)
        await asyncio.wait_for(leg.ended.wait(), 15)
        yield "calling", {"keys": keys, "far end content": await went_well(sipp)}

        stranger = far_phone("calls.xml", f"{PUBLIC} -s {BUSINESS}", at=STRANGER)
        yield "stranger answered", await went_well(stranger) or not answered.empty()


async def registered():
    trunk = TrunkSettings(**LOGIN, user="acme", keep_alive_seconds=1)
    settings = SipSettings(number=BUSINESS, transport="udp", trunk=trunk)
    async with open_sip_phone(settings, BabblingVoice()) as phone:
        answered = answered_by(phone)
        await asyncio.sleep(FORGOTTEN_SECONDS)
        yield "called after a quiet time", await be_called(answered, "acme")


async def doctor():
    for name, public in ("right", PUBLIC), ("missing", None):
        settings = fixed_address(public_address=public)
        try:
            yield f"doctor, {name}", await telephone.trunk(settings, answers=True, is_up=False)
        except FailedCheck as failure:
            yield f"doctor, {name}", failure.fix


async def audio_ports():
    """What a machine on our network finds at the ports that a call opens."""
    for listen in "127.0.0.1", "10.0.0.2":
        async with open_sip_phone(SipSettings(listen=listen), BabblingVoice()) as phone:
            before, answered = udp_ports(), answered_by(phone)
            await (await phone.dial(phone.address)).press("5")
            keys = await next_keys(await answered.get(), 1)
            knocks = [
                start("router", sys.executable, "-Sc", KNOCK, str(port), output=subprocess.PIPE)
                for port in udp_ports() - before
            ]
            yield f"ports on {listen}", [keys, *{knock.communicate()[0] for knock in knocks}]


def udp_ports():
    rows = Path("/proc/net/udp").read_text().splitlines()[1:]
    return {int(row.split()[1].partition(":")[2], 16) for row in rows}


def wait_until_open(port):
    listed = f"ip netns exec carrier ss -Huln sport = :{port}".split()
    while not subprocess.check_output(listed):
        time.sleep(0.05)


async def main():
    start(
        "carrier",
        f"rtpengine --config-file=none --foreground --log-stderr --log-level=3 --table=-1"
        f" --num-threads=1 --interface={CARRIER} --listen-ng=127.0.0.1:2223",
    )
    wait_until_open(2223)
    start("carrier", "kamailio -DD -E -Y /run -f", HERE / "kamailio.cfg")
    wait_until_open(5060)
    for part in without_registering, registered, doctor, audio_ports:
        async for name, result in part():
            print(json.dumps({name: result}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
