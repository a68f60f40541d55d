"""The caller's hello, which a receipt quotes "as spoken" (ATEP 7.5) though no message carries it.

Our own callers send it as an added field. For others we go by what the leg heard, and a caller
may correct that in its countersignature.
"""

import re

from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.messages import Hello
from offhook.protocols.atep.receipt import signed_form
from offhook.protocols.atep.sentences import caller_hello
from offhook.protocols.canonical import Json

_NUMBER = re.compile(r"\+?\(?\d(?:[ ().,-]*\d){6,14}")
_LAST_DIGITS = 7


def callback_in(heard: str) -> str | None:
    """The last phone number in what was heard, as it was written. Nothing else of it is kept."""
    numbers = _NUMBER.findall(heard)
    return numbers[-1] if numbers else None


def likely_hello(hello: Hello, principal: DelegatingPrincipal, callback: str | None) -> str:
    """The hello that the template gives. A number that we know is written in full."""
    digits, number = re.sub(r"\D", "", callback or ""), principal.contact
    if digits:
        known = (principal.contact, hello.call_ref.caller)
        number = next((each for each in known if each.endswith(digits[-_LAST_DIGITS:])), digits)
    return caller_hello(principal.name, number, hello.language, records=hello.records)


def corrects(theirs: Json, ours: Json, principal: str) -> bool:
    """Whether their receipt is ours, but for other words of a hello for the same principal."""
    said = theirs["disclosures"]["caller"] or ""
    reworded = {**ours, "disclosures": {**ours["disclosures"], "caller": said}}
    is_a_hello = "ATEP" in said and principal.rstrip(".") in said
    return is_a_hello and signed_form(reworded) == signed_form(theirs)
