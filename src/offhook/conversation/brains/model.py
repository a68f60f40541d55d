"""A brain that is a language model behind an OpenAI-compatible endpoint."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import asdict

from offhook.conversation.brains import prompt
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.settings import BrainSettings
from offhook.conversation.brains.tools import Action, Say, ToolUse
from offhook.errors import PeerError, Unreachable, needs_extra

with needs_extra("models", "A language model as the brain"):
    import openai

    from offhook.runtime.net.openai_client import openai_client


class ModelBrain(Brain):
    def __init__(self, settings: BrainSettings) -> None:
        provider, _, self._model = settings.use.partition(":")
        self._client = openai_client(settings.endpoint(), settings.credential())
        self._standing, self.leads = settings.instructions, settings.leads
        # OpenAI's reasoning models refuse the older name, and not every other server has the newer.
        cap = "max_completion_tokens" if provider == "openai" else "max_tokens"
        self._options: dict[str, Any] = {cap: settings.max_tokens}
        self._local = provider == "local"

    async def propose(self, situation: Situation) -> list[Action]:
        if self.leads and situation.tools:
            return [action async for action in self.stream(situation)]
        with self._failures():
            reply = await self._create(
                situation, messages=prompt.messages(situation, self._standing)
            )
            text = reply.choices[0].message.content
        if not text or not isinstance(text, str):
            raise PeerError(f"{self._model} said nothing. If it reasons, raise `max_tokens`.")
        return prompt.actions(text)

    async def stream(self, situation: Situation) -> AsyncGenerator[Action]:
        """Each sentence as soon as it is whole, and then the tool calls."""
        if not (self.leads and situation.tools):
            for action in await self.propose(situation):
                yield action
            return
        messages = prompt.tool_messages(situation, self._standing)
        # After a refusal, free words would only be refused again.
        may_talk = "say" in situation.may and all(each.ok for each in situation.results)
        specs = [each for each in situation.tools if may_talk or each.name != "say"]
        tools = [{"type": "function", "function": asdict(each)} for each in specs]
        choice = "auto" if may_talk else "required"
        request = {"messages": messages, "tools": tools, "tool_choice": choice, "stream": True}
        reply = _StreamedReply()
        with self._failures():
            chunks = await self._create(situation, **request)
            async with chunks:
                async for chunk in chunks:
                    for each in chunk.choices:
                        sentences = reply.add(each.delta)
                        for sentence in sentences if may_talk else ():
                            yield sentence
                    if not may_talk and reply.rambles:
                        break
        for action in reply.rest() if may_talk else reply.calls()[:1]:
            yield action

    async def _create(self, situation: Situation, **request: Any) -> Any:
        if self._local:  # an agent's gateway keeps one conversation for each `user`
            request["user"] = situation.call
        completions = self._client.chat.completions
        return await completions.create(model=self._model, **request, **self._options)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        host = self._client.base_url.host
        try:
            yield
        except openai.APIStatusError as error:  # its body may quote the call
            raise PeerError(
                f"{host} answered with status {error.status_code}. Check the key and the "
                f"model's name, {self._model}."
            ) from None
        except openai.APIConnectionError:
            raise Unreachable(f"The model at {host} could not be reached.") from None
        except Exception:  # the SDK checks no shapes, and lets a broken stream's errors through
            raise PeerError(f"{host} did not answer with a chat completion.") from None

    async def close(self) -> None:
        await self._client.close()


class _StreamedReply:
    """Puts together a reply that arrives a few characters at a time."""

    def __init__(self) -> None:
        self._text, self._spoken = "", 0
        self._calls: list[list[str]] = []  # a name and its arguments
        self._places: dict[int | None, list[str]] = {}

    def add(self, delta: Any) -> list[Say]:
        """The sentences that this piece completes."""
        for piece in delta.tool_calls or ():
            if piece.function and piece.function.name:  # only a call's first piece names it
                self._places[piece.index] = [piece.function.name, ""]
                self._calls.append(self._places[piece.index])
            if piece.function and piece.function.arguments:
                self._places[piece.index][1] += piece.function.arguments
        self._text += delta.content or ""
        whole = prompt.sentences(self._text)[self._spoken : -1]
        self._spoken += len(whole)
        return [Say(sentence) for sentence in whole]

    @property
    def rambles(self) -> bool:
        """Whether it has gone on past one tool call, or in words. llama.cpp allows both."""
        return len(self._calls) > 1 or (self._spoken > 1 and not self._calls)

    def rest(self) -> list[Action]:
        unspoken = prompt.sentences(self._text)[self._spoken :]
        return [*map(Say, filter(None, unspoken)), *self.calls()]

    def calls(self) -> list[Action]:
        return [ToolUse(name, _decoded(arguments)) for name, arguments in self._calls]


def _decoded(arguments: str) -> object:
    try:
        return msgspec.json.decode(arguments or "{}")
    except msgspec.DecodeError:
        return arguments
