import pytest

from offhook.errors import SettingsError, UsageError
from offhook.legs.dialling import dialable
from offhook.legs.sip import SipSettings, TrunkSettings
from offhook.legs.sip.address import Invitation
from offhook.runtime.settings import load
from tests.legs.support import BUSINESS, CALLER

LONDON = "+442079460000"
ON_TRUNK = SipSettings(
    number=CALLER, trunk=TrunkSettings(server="trunk.example", user="acme", password="secret")
)


@pytest.mark.parametrize("typed", [BUSINESS, "(463) 555-0100", "1 463 555 0100", "463.555.0100"])
def test_a_number_as_people_type_it_becomes_e164(typed):
    assert dialable(typed, CALLER) == BUSINESS


def test_fictional_numbers_are_allowed_in_any_area():
    assert dialable("+1 555 555 0199") == "+15555550199"


@pytest.mark.parametrize(
    ("number", "home", "why"),
    [
        ("911", None, "emergency"),
        ("9-1-1", CALLER, "emergency"),
        ("112", CALLER, "emergency"),
        ("999", LONDON, "emergency"),
        ("17", "+33199000000", "emergency"),
        ("+1911", CALLER, "not a full"),
        ("+1 911 555 0100", CALLER, "not a full"),
        ("+1 900 555 0100", None, "premium"),
        ("0909 879 0000", LONDON, "premium"),
        ("411", CALLER, "short"),
        ("555 0100", CALLER, "short"),
        ("*67 463 555 0100", CALLER, "not a full"),
        ("+1 463 555 0100,,911", CALLER, "not a full"),
        ("", CALLER, "not a full"),
    ],
)
def test_emergency_premium_and_short_numbers_are_refused(number, home, why):
    with pytest.raises(UsageError, match=why):
        dialable(number, home)


def test_a_national_number_is_never_taken_for_another_countrys():
    with pytest.raises(UsageError, match="country code"):
        dialable("4635550100")  # with a plus sign before it, a number in Sweden


@pytest.mark.parametrize(
    "address",
    [
        "sip:911@trunk.example",
        "SIP:411@Trunk.Example:5061",
        "sip:411@trunk.example.",
        "sips:19005550100@trunk.example;user=phone",
        "sip:%39%31%31@trunk.example",
        "sip:voicemail@trunk.example",
        "sip:911@pbx.example",
        "sip:+19005550100@pbx.example",
        "sip:desk@pbx.example;maddr=trunk.example",
        "sip:desk@pbx.example?Route=sip:trunk.example",
        "sip:desk@pbx.example\r\nX: y",
        "sip:desk@pbx.example;transport=udp",
        "sip:desk@127.0.0.1",
    ],
)
def test_an_address_is_no_way_round_the_rules(address):
    with pytest.raises(UsageError):
        ON_TRUNK.route(address)


def test_numbers_go_to_the_trunk_and_other_addresses_directly():
    by_number, by_address = ON_TRUNK.route("463 555 0100"), ON_TRUNK.route("sip:204@pbx.example")
    assert str(by_number.address) == f"sip:{BUSINESS}@trunk.example;transport=tls"
    assert (by_number.on_trunk, by_address.on_trunk, by_address.number) == (True, False, None)


def test_a_route_sends_a_number_to_its_own_address(tmp_path):
    path = tmp_path / "phone.toml"
    path.write_text('[routes]\n"+1 (463) 555-0100" = "sip:127.0.0.1:5070"')
    settings = load(path, SipSettings)
    assert str(settings.route(BUSINESS).address) == f"sip:{BUSINESS}@127.0.0.1:5070;transport=udp"
    with pytest.raises(UsageError, match=r"\[phone.routes\]"):
        settings.route(CALLER)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('listen = "pbx.example"', "IP address"),
        ('listen = "127.0.0.1:70000"', "host and a port"),
        ('routes = {"+14635550100" = "+14635550100"}', "not a SIP address"),
        ('trunk = {server = "192.0.2.1", user = "a", password = "b"}', "host name"),
        ('trunk = {server = "trunk.example", user = "a@b", password = "b"}', "before the @"),
    ],
)
def test_a_wrong_setting_says_what_it_should_be(tmp_path, text, why):
    (tmp_path / "phone.toml").write_text(text)
    with pytest.raises(SettingsError, match=why):
        load(tmp_path / "phone.toml", SipSettings)


@pytest.mark.parametrize(
    ("headers", "caller"),
    [
        ({"from": "sip:%2B14635550142@trunk.example;tag=1"}, CALLER),
        ({"From": "Alex <sip:14635550142@trunk.example>"}, CALLER),
        ({"From": '"<sip:+14635550142@x>" <sip:anonymous@anonymous.invalid>'}, None),
        ({"P-Asserted-Identity": f"<tel:{CALLER}>", "Privacy": "header;id"}, None),
    ],
)
def test_the_caller_is_read_from_an_invite_unless_withheld(headers, caller):
    assert Invitation.read(headers, BUSINESS) == Invitation(caller, BUSINESS, None)
