"""A brain that is the owner's own agent, behind one URL."""

from msgspec import Struct

from offhook.conversation.brains.brain import THINKING_SECONDS, Action, Brain, Say, Situation
from offhook.errors import PeerError
from offhook.runtime.net.own_service import OwnService


class _Answer(Struct):
    say: str | None = None
    actions: list[Action] | None = None


class WebhookBrain(Brain):
    """POSTs the `Situation`, and reads `{"say": "..."}`, `{"actions": [...]}` or both."""

    def __init__(self, url: str, key: str | None = None) -> None:
        self._service, self._key = OwnService(url), key

    async def propose(self, situation: Situation) -> list[Action]:
        reply = await self._service.request("", situation, self._key, THINKING_SECONDS)
        answer = self._service.read(reply, _Answer)
        if answer.say is None and answer.actions is None:
            raise PeerError(f"{self._service.host} answered with neither `say` nor `actions`.")
        return [Say(answer.say or ""), *(answer.actions or ())]

    async def close(self) -> None:
        await self._service.close()
