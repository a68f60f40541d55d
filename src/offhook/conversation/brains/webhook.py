"""A brain that is the owner's own agent, behind one URL."""

from typing import Any

from msgspec import Struct

from offhook.conversation.brains.brain import THINKING_SECONDS, Brain, Situation
from offhook.conversation.brains.tools import Action, Say, ToolUse
from offhook.errors import PeerError
from offhook.runtime.net.own_service import OwnService


class _Answer(Struct):
    say: str | None = None
    actions: list[dict[str, Any]] | None = None


class WebhookBrain(Brain):
    """A brain behind a URL.

    POSTs the `Situation`, and reads `{"say": "..."}`, `{"actions": [...]}` or both.
    """

    def __init__(self, url: str, key: str | None = None, *, leads: bool = False) -> None:
        self._service, self._key, self.leads = OwnService(url), key, leads

    async def propose(self, situation: Situation) -> list[Action]:
        reply = await self._service.request("", situation, self._key, THINKING_SECONDS)
        answer = self._service.read(reply, _Answer)
        if answer.say is None and answer.actions is None:
            raise PeerError(f"{self._service.host} answered with neither `say` nor `actions`.")
        calls = [ToolUse(str(each.pop("action", "")), each) for each in answer.actions or ()]
        return [Say(answer.say), *calls] if answer.say else [*calls]

    async def close(self) -> None:
        await self._service.close()
