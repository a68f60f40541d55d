"""Calls through Kamailio and rtpengine, with a Linux NAT between us and them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.legs.support import CALLER
from tests.support import needs

pytestmark = [pytest.mark.peers, pytest.mark.alone]

HERE = Path(__file__).parent
# Every process inside ends with the first, and every namespace with them.
APART = "unshare --map-root-user --net --pid --mount-proc --fork --kill-child"


@pytest.fixture(scope="module")
def outcome():
    needs.module("baresip")
    for program in "unshare", "ip", "nft", "kamailio", "rtpengine", "sipp":
        needs.program(program)
    if subprocess.run([*APART.split(), "true"], check=False).returncode:
        needs.missing("leave to make network namespaces")
    office = [sys.executable, "-m", "tests.legs.nat.office"]
    command = [*APART.split(), "sh", HERE / "network.sh", *office]
    lines = subprocess.check_output(command, cwd=HERE.parents[2], timeout=120).splitlines()
    return {name: result for line in lines for name, result in json.loads(line).items()}


def test_a_carrier_that_takes_no_register_calls_us_from_its_second_address(outcome):
    assert outcome["called"] == {"caller": CALLER, "keys": "#15#", "far end content": True}
    assert outcome["stranger answered"] is False


def test_audio_and_the_far_ends_hang_up_come_to_our_public_address(outcome):
    assert outcome["calling"] == {"keys": "#15#", "far end content": True}


def test_keep_alives_hold_a_registration_open_with_no_port_forwarded(outcome):
    heard = outcome["called after a quiet time"]
    assert heard == {"caller": CALLER, "keys": "#15#", "far end content": True}


def test_doctor_finds_the_public_address(outcome):
    assert "sees us at 198.51.100.1" in outcome["doctor, right"]
    assert 'public_address = "198.51.100.1"' in outcome["doctor, missing"]


def test_a_phone_on_loopback_opens_no_audio_port_to_the_network(outcome):
    assert outcome["ports on 127.0.0.1"] == ["5", "ConnectionRefusedError"]
    assert outcome["ports on 10.0.0.2"] == ["5", "TimeoutError"]
