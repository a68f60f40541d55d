"""`offhook delegations`."""

from cyclopts import App

from offhook.cli.ui.options import AsJson, ConfigFile
from offhook.cli.ui.output import console, errors, plain, print_json
from offhook.server.config import DEFAULT_FILE
from offhook.server.node import open_node

app = App("delegations", help="See and take back what our calls may do for people.")


@app.command(name="list")
async def list_delegations(*, as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print the delegations that have not expired, newest first."""
    async with open_node(config, beside=True) as node:
        issued = await node.caller.platform.authority.delegations()
    for each in issued:
        if as_json:
            print_json(each)
        else:
            state = "revoked" if each.revoked else f"until {each.expires.astimezone():%H:%M %Z}"
            about = f"{each.principal} with {each.party}: {each.scope}"
            console.print(plain(f"{each.id}  {state}  {about}"))
    if not issued:
        errors.print("No delegation is in force.")
    return 0


@app.command
async def revoke(delegation: str, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Take a delegation back, even in the middle of its call. What was agreed stays agreed.

    Parameters
    ----------
    delegation
        Its id, or that of its call.
    """
    async with open_node(config, beside=True) as node:
        revoked = await node.caller.revoke(delegation.strip().lower())
    if revoked:
        console.print("Revoked. Nothing more can be agreed under it.")
    else:
        errors.print(plain(f"There is no delegation {delegation}."))
    return 0 if revoked else 1
