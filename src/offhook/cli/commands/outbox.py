"""`offhook outbox`: the mail that has not been sent."""

from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, errors, plain
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime


async def outbox(*, dismiss: str | None = None, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print each mail that is waiting. Exits with 1 if there is any.

    Parameters
    ----------
    dismiss
        The id of a mail to forget, once you have sent it yourself.
    """
    settings = load(config, Config)
    async with open_configured_runtime(settings) as runtime:
        if dismiss and not await runtime.outbox.dismiss(dismiss):
            errors.print(plain(f"No mail with the id {dismiss} is waiting."))
            return 1
        unsent = await runtime.outbox.unsent()
    why = "It has not been tried yet." if settings.mail else "The settings have no [mail] table."
    for mail in unsent:
        console.print(plain(f"{mail.id}  {mail.queued_at:%Y-%m-%d %H:%M %Z}", "bold"))
        head = [f"Not sent: {mail.problem or why}", f"To: {mail.to}", f"Subject: {mail.subject}"]
        for line in [*head, "", *mail.text.splitlines(), ""]:
            console.print(plain(f"  {line}"))
    return int(bool(unsent))
