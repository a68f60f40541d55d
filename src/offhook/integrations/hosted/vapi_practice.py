"""A Vapi number to practise on, answered by one of four personas at a time.

They are found again by their names at Vapi, so setting up twice buys nothing twice.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from msgspec import Struct

from offhook.errors import PeerError, Unreachable, UsageError
from offhook.integrations.hosted.account import VendorError
from offhook.integrations.hosted.prompts import PERSONAS, answering_prompt
from offhook.integrations.hosted.vapi import ONCE, Made, Vapi
from offhook.legs.dialling import dialable

NUMBER_NAME = "Offhook practice"
MODEL = {"provider": "openai", "model": "gpt-5.4-mini"}
LONGEST_CALL_SECONDS = 180  # anyone can ring the number, and its owner pays by the minute
MAX_AREA_CODES = 5
_AREA_CODE = re.compile(r"\b[2-9][0-9]{2}\b")


class PracticeNumber(Struct, frozen=True):
    id: str
    number: str | None = None
    status: str | None = None
    """A new number is `activating` for a while."""


def checked_area_code(typed: str) -> str:
    """Refuses a code whose numbers Offhook would refuse to dial."""
    code = typed.strip(" ()")
    with suppress(UsageError):
        if _AREA_CODE.fullmatch(code) and dialable(f"+1{code}5550100"):
            return code
    raise UsageError(f"{typed!r} is not an ordinary US area code, such as 463.")


class Practice:
    def __init__(self, vapi: Vapi) -> None:
        self._vapi = vapi

    async def number(self) -> PracticeNumber | None:
        found = await self._find(
            lambda **page: self._vapi.sdk.phone_numbers.list(**page), NUMBER_NAME
        )
        return self._vapi.read(found, PracticeNumber) if found else None

    async def set_up(self, area_code: str, persona: str = "dialtone") -> PracticeNumber:
        """Get a number unless there is one, without asking, and have `persona` answer it."""
        area_code = checked_area_code(area_code)
        if await self.number():
            return await self.use(persona)
        return await self._buy(area_code, await self._assistant(persona))

    async def use(self, persona: str) -> PracticeNumber:
        number = await self.number()
        if number is None:
            raise UsageError("There is no practice number yet. Run: offhook vapi practice setup")
        change: Any = {"assistantId": await self._assistant(persona)}
        await self._vapi.ask(
            lambda: self._vapi.sdk.phone_numbers.update(
                number.id, request=change, request_options=ONCE
            )
        )
        return number

    async def _buy(self, area_code: str, assistant_id: str) -> PracticeNumber:
        """Where a code has no numbers left, Vapi's error names some that have."""
        codes = [area_code]
        for code in codes:
            try:
                return await self._buy_in(code, assistant_id)
            except VendorError as refusal:
                if refusal.status != HTTPStatus.BAD_REQUEST or "area" not in refusal.reason.lower():
                    raise
                codes += [each for each in _suggestions(refusal.reason) if each not in codes]
                del codes[MAX_AREA_CODES:]
        raise PeerError(f"Vapi has no number in {', '.join(codes)}. Try another area code.")

    async def _buy_in(self, area_code: str, assistant_id: str) -> PracticeNumber:
        request: Any = {
            "provider": "vapi",
            "name": NUMBER_NAME,
            "numberDesiredAreaCode": area_code,
            "assistantId": assistant_id,
        }
        bought = await self._create(
            lambda: self._vapi.sdk.phone_numbers.create(request=request, request_options=ONCE)
        )
        return self._vapi.read(bought, PracticeNumber)

    async def _assistant(self, persona: str) -> str:
        """One that exists is left as it is, with any changes that its owner has made."""
        if persona not in PERSONAS:
            raise UsageError(f"The personas are {', '.join(PERSONAS)}.")
        name = f"{NUMBER_NAME}: {persona}"
        found = await self._find(lambda **page: self._vapi.sdk.assistants.list(**page), name)
        made = found or await self._create(
            lambda: self._vapi.sdk.assistants.create(
                name=name, **_persona(persona), request_options=ONCE
            )
        )
        return self._vapi.read(made, Made).id

    async def _find(self, lister: Callable[..., object], name: str) -> Any:
        named = [each async for each in self._vapi.newest_first(lister) if each.get("name") == name]
        return named[0] if named else None

    async def _create(self, request: Callable[[], object]) -> Any:
        """Vapi has no idempotency keys, so a request with no clear answer is not repeated."""
        try:
            return await self._vapi.ask_once(request)
        except (VendorError, Unreachable) as error:
            if isinstance(error, VendorError) and not error.may_pass:
                raise
            raise Unreachable(
                f"{error} Run the same command again: it looks first for what was made."
            ) from None


def _suggestions(reason: str) -> list[str]:
    usable = []
    for code in dict.fromkeys(_AREA_CODE.findall(reason)):
        with suppress(UsageError):
            usable.append(checked_area_code(code))
    return usable


def _persona(name: str) -> dict[str, Any]:
    texts = PERSONAS[name]
    prompt = texts["prompt"] + (f"\n{answering_prompt('no')}" if name == "dialtone" else "")
    keypad = {"keypad_input_plan": {"enabled": True, "timeoutSeconds": 1}} if name == "menu" else {}
    return {
        "first_message": texts["greeting"],
        "model": {**MODEL, "messages": [{"role": "system", "content": prompt}]},
        "background_sound": "off",
        "max_duration_seconds": LONGEST_CALL_SECONDS,
        **keypad,
    }
