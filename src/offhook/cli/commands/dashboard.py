"""`offhook dashboard`."""

from offhook.cli.ui.options import ConfigFile, Flag
from offhook.cli.ui.output import errors
from offhook.errors import UsageError
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime
from offhook.server.dashboard.access import LOGIN_LIFETIME, Access
from offhook.server.trial_pages import pages_url


async def dashboard(
    *, business: str | None = None, revoke: Flag = False, config: ConfigFile = DEFAULT_FILE
) -> int:
    """Print a one-time link to the dashboard that `offhook serve` runs.

    Parameters
    ----------
    business
        The key of the one business that the link shows: `business` for the one in [business].
        Without this, the link is the operator's, and shows everything.
    revoke
        First log out everyone, or with --business everyone at that business.
    """
    settings = load(config, Config)
    if business is not None and business not in settings.all_businesses:
        known = ", ".join(settings.all_businesses) or "none"
        raise UsageError(f"{config} has no business `{business}`. It has: {known}.")
    async with open_configured_runtime(settings) as runtime:
        access = await Access.open(runtime, await pages_url(runtime, settings))
        if revoke:
            await access.revoke(business)
        print(await access.login_link(business), flush=True)
    minutes = LOGIN_LIFETIME.total_seconds() / 60
    errors.print(f"It works once, within {minutes:.0f} minutes, while `offhook serve` runs.")
    return 0
