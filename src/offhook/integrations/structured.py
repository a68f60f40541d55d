"""Asks a language model, behind any OpenAI-compatible endpoint, for a reply of a given type."""

import os
from typing import TypeVar

import msgspec
from msgspec import Struct

from offhook.errors import Unreachable, needs_extra

TIMEOUT_SECONDS = 120.0

Shape = TypeVar("Shape", bound=Struct)


class StructuredModel:
    """A language model that gives typed replies.

    `title` names the model's job in errors. The key is `api_key`, or else OPENAI_API_KEY.
    """

    def __init__(self, title: str, model: str, base_url: str, api_key: str | None) -> None:
        with needs_extra("models", title.capitalize()):
            from openai import OpenAI
        self._title, self._model = title, model
        # A local server wants no key, and the client will not start without one.
        key = api_key or os.environ.get("OPENAI_API_KEY") or "none"
        self._client = OpenAI(base_url=base_url, api_key=key, timeout=TIMEOUT_SECONDS)

    def ask(self, instructions: str, case: str, shape: type[Shape], *, strict: bool) -> Shape:
        """Ask for a reply of a given type.

        Raises `Unreachable` if there is no reply of that shape: silence is not agreement.

        With `strict` the endpoint is held to the shape's schema, and otherwise only to JSON.
        """
        from openai import OpenAIError

        _, parts = msgspec.json.schema_components([shape])
        schema = parts.pop(shape.__name__) | {"$defs": parts}  # the root must be an object
        try:
            completion = self._client.chat.completions.create(
                model=self._model,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "reply", "schema": schema, "strict": True},
                }
                if strict
                else {"type": "json_object"},
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": case},
                ],
            )
            return msgspec.json.decode(completion.choices[0].message.content or "", type=shape)
        except (OpenAIError, ValueError, LookupError, AttributeError, TypeError) as error:
            # The error's own text may quote the call or the key.
            cause = type(error).__name__
            raise Unreachable(f"{self._title} gave no opinion ({cause})") from None
