"""The guide's settings for each carrier, and what `doctor` says when one is left out."""

import tomllib

import msgspec
import pytest

from offhook.legs.sip import SipSettings
from offhook.server.doctor.carriers import check_trunk_settings
from offhook.server.doctor.finding import FailedCheck
from tests.support.commands import code_blocks

TWILIO, TELNYX = range(2)


def check(carrier, trunk=(), answers=True, **phone):
    table = tomllib.loads(code_blocks("carriers.md", "toml")[carrier])["phone"] | phone
    table["trunk"].update(trunk)
    settings = msgspec.convert(table, SipSettings, dec_hook=lambda kind, text: kind(text))
    check_trunk_settings(settings, settings.trunk, answers=answers)


@pytest.mark.parametrize(
    ("carrier", "mistake", "fix"),
    [
        (TWILIO, {"trunk": {"register": True}}, "register = false"),
        (TWILIO, {"trunk": {"user": "acme"}}, "`auth_user`"),
        (TWILIO, {"trunk": {"allow": ["54.172.60.0/31"]}}, '"54.172.60.0/30"'),
        (TWILIO, {"listen": "0.0.0.0"}, "a port"),
        (TWILIO, {"certificate": None}, "`certificate`"),
        (TELNYX, {"trunk": {"allow": ["192.76.120.10"]}}, 'Add "64.16.250.10" to'),
    ],
)
def test_the_guide_passes_and_each_mistake_names_its_fix(carrier, mistake, fix):
    check(carrier)
    with pytest.raises(FailedCheck) as failure:
        check(carrier, **mistake)
    assert fix in failure.value.fix


def test_a_node_that_only_calls_needs_no_way_in():
    check(TWILIO, {"allow": []}, answers=False, listen=None, certificate=None)
