"""Mistakes in the `[phone]` table that can be told without asking the carrier."""

import re
from ipaddress import ip_network

from offhook.legs.sip import SipSettings, TrunkSettings
from offhook.server.doctor.finding import FailedCheck

_TWILIO = re.compile(r".+\.pstn\.([\w-]+\.)*twilio\.com")
_TWILIO_SIGNALLING = (
    *("54.172.60.0/30", "54.244.51.0/30", "177.71.206.192/30"),  # the Americas
    *("54.171.127.192/30", "35.156.191.128/30"),  # Europe
    *("54.65.63.192/30", "54.169.127.128/30", "54.252.254.64/30"),  # Asia and the Pacific
)
_TELNYX_US = "sip.telnyx.com"
_TELNYX_US_SIGNALLING = ("192.76.120.10", "64.16.250.10")


def check_trunk_settings(phone: SipSettings, trunk: TrunkSettings, *, answers: bool) -> None:
    """Check the trunk's settings for mistakes.

    Raises `FailedCheck` for the first. `answers` says whether any business takes calls.
    """
    if _TWILIO.fullmatch(trunk.address.host):
        if trunk.register:
            raise FailedCheck(
                "Twilio's Elastic SIP Trunking takes no REGISTER.",
                "Set `register = false` under [phone.trunk].",
            )
        if trunk.user != phone.number:
            raise FailedCheck(
                "Twilio shows `user` as the caller id, and refuses one that is not your number.",
                "Set `user` to `number`, with no spaces, and `auth_user` to the credential's name.",
            )
        if answers:
            _check_allowed("Twilio", _TWILIO_SIGNALLING, trunk)
    elif trunk.address.host == _TELNYX_US and answers:
        _check_allowed("Telnyx", _TELNYX_US_SIGNALLING, trunk)
    if answers and not trunk.register:
        _check_can_be_called(phone)


def _check_allowed(carrier: str, networks: tuple[str, ...], trunk: TrunkSettings) -> None:
    allowed = [ip_network(each, strict=False) for each in trunk.allow]
    missing = [
        f'"{network}"'
        for network in networks
        if not all(any(address in each for each in allowed) for address in ip_network(network))
    ]
    if missing:
        raise FailedCheck(
            f"{carrier} may send a call from an address that we would refuse.",
            f"Add {', '.join(missing)} to `allow` under [phone.trunk].",
        )


def _check_can_be_called(phone: SipSettings) -> None:
    if not (phone.listen_address and phone.listen_address.port):
        raise FailedCheck(
            "We do not register, and our port changes at each start, so no call can find us.",
            'Give `listen` under [phone] a port, as in "0.0.0.0:5061", and tell the carrier.',
        )
    if phone.transport_in_use == "tls" and not phone.certificate:
        raise FailedCheck(
            "The carrier will connect to us by TLS, and we have no certificate to show it.",
            "Set `certificate` under [phone].",
        )
