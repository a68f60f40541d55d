"""The `[twilio]` table."""

import re
from typing import Literal

from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.settings import PhoneNumber, Secret, Table


class TwilioSettings(Table):
    account_sid: Secret
    auth_token: Secret
    number: PhoneNumber  # ours, which is shown to those whom we call
    api_url: str = "https://api.twilio.com"  # another for a region outside the US
    dtmf: Literal["auto", "digits", "in-band"] = "auto"
    """Who makes a key's sound: Twilio (`digits`), or we. On `auto` we make only ATEP's frames."""

    def __post_init__(self) -> None:
        if not re.fullmatch("AC[0-9a-fA-F]{32}", self.account_sid):
            raise ValueError("`account_sid` must be AC and 32 hexadecimal digits")
        if not self.auth_token.strip():
            raise ValueError("`auth_token` is empty, so anyone could sign a webhook")
        if not keeps_secrets(self.api_url):
            raise ValueError("`api_url` must start with https://, since the token is sent to it")
