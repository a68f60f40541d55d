"""The words of a text to a customer, in the business's language."""

import tomllib
from functools import cache
from importlib.resources import files

from offhook.business.inbox import CustomerNotice
from offhook.business.settings import BusinessSettings
from offhook.protocols.atep.sentences import spoken_time


def text_of(notice: CustomerNotice, settings: BusinessSettings) -> str:
    """It holds none of the caller's own words, as a caller can give anyone's number."""
    words = _languages().get(settings.language.partition("-")[0].lower(), _languages()["en"])
    what = notice.service
    if settings.healthcare:
        what = words["appointment"]
    elif notice.provider:
        what = words["with"].format(service=what, provider=notice.provider)
    return words[notice.outcome].format(
        business=settings.name,
        what=what,
        time=spoken_time(notice.start.astimezone(settings.desk.zone), settings.language),
        reference=notice.reference,
        number=settings.numbers[0],
    )


@cache
def _languages() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "texts.toml").read_text("utf-8"))
