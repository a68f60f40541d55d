"""What waits for a principal's yes, and the delegations that are in force."""

from starlette.responses import Response

from offhook.caller.caller import Caller
from offhook.server.dashboard.site import PageNotFound, Visit

_TOLD = {
    "yes": "Approved. It is done once there is a receipt.",
    "no": "Declined. Nothing will be changed.",
    "closed": "That was answered already, or its time ran out.",
    "revoked": "Revoked. Nothing more can be agreed under it.",
}


async def page(visit: Visit) -> Response:
    authority, links = _caller(visit).platform.authority, visit.site.parties.approvals
    return visit.show(
        "approvals.html",
        links=links,
        questions=await links.list() if links else (),
        delegations=await authority.delegations(),
        told=_TOLD.get(visit.told),
    )


async def act(visit: Visit) -> Response:
    caller, links, form = _caller(visit), visit.site.parties.approvals, visit.form
    told = "closed"
    if (delegation := form.get("revoke")) and delegation.isprintable():
        told = "revoked" if await caller.revoke(delegation) else told
    elif links and (answer := form.get("answer")) in ("yes", "no"):
        taken = await links.answer(form.get("question", ""), approved=answer == "yes")
        told = form["answer"] if taken else told
    return visit.go_to("approvals", told=told)


def _caller(visit: Visit) -> Caller:
    if visit.approves and visit.site.parties.caller:
        return visit.site.parties.caller
    raise PageNotFound
