"""The `openai` SDK, aimed at whichever compatible endpoint the owner chose."""

from offhook.errors import needs_extra

with needs_extra("models", "An OpenAI-compatible endpoint"):
    import openai

OPENAI_HOST = "api.openai.com"


def openai_client(url: str, key: str | None) -> openai.AsyncOpenAI:
    # Given no key, the SDK would send OPENAI_API_KEY to whichever endpoint this is.
    client = openai.AsyncOpenAI(base_url=url, api_key=key or "none", max_retries=1)
    if client.base_url.host != OPENAI_HOST:  # nor are the account's ids for others
        client.organization = client.project = None
    return client
