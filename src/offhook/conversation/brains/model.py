"""A brain that is a language model behind an OpenAI-compatible endpoint."""

from typing import Any

from offhook.conversation.brains import prompt
from offhook.conversation.brains.brain import Action, Brain, Situation
from offhook.conversation.brains.settings import BrainSettings
from offhook.errors import PeerError, Unreachable, needs_extra

with needs_extra("models", "A language model as the brain"):
    import openai

    from offhook.runtime.net.openai_client import openai_client


class ModelBrain(Brain):
    def __init__(self, settings: BrainSettings) -> None:
        provider, _, self._model = settings.use.partition(":")
        self._client = openai_client(settings.endpoint(), settings.credential())
        self._standing = settings.instructions
        # OpenAI's reasoning models refuse the older name, and not every other server has the newer.
        cap = "max_completion_tokens" if provider == "openai" else "max_tokens"
        self._options: dict[str, Any] = {cap: settings.max_tokens}
        self._local = provider == "local"

    async def propose(self, situation: Situation) -> list[Action]:
        request: dict[str, Any] = {"messages": prompt.messages(situation, self._standing)}
        if self._local:  # an agent's gateway keeps one conversation for each `user`
            request["user"] = situation.call
        host = self._client.base_url.host
        try:
            reply = await self._client.chat.completions.create(
                model=self._model, **request, **self._options
            )
            text = reply.choices[0].message.content
        except openai.APIConnectionError:
            raise Unreachable(f"The model at {host} could not be reached.") from None
        except openai.APIStatusError as error:  # its body may quote the call
            raise PeerError(
                f"{host} answered with status {error.status_code}. Check the key and the "
                f"model's name, {self._model}."
            ) from None
        except (AttributeError, LookupError, TypeError, ValueError):  # the SDK checks no shapes
            raise PeerError(f"{host} did not answer with a chat completion.") from None
        if not text or not isinstance(text, str):
            raise PeerError(f"{self._model} said nothing. If it reasons, raise `max_tokens`.")
        return prompt.actions(text)

    async def close(self) -> None:
        await self._client.close()
