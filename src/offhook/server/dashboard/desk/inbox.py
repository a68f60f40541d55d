"""The inbox: requests to review, messages, and people to ring, each new or done."""

from starlette.responses import Response

from offhook.business.business import Business
from offhook.business.voice.review import ReviewQueue
from offhook.errors import InputError, UsageError
from offhook.protocols.atep.errors import AtepError
from offhook.server.dashboard.desk import fields
from offhook.server.dashboard.desk.fields import Form
from offhook.server.dashboard.site import Visit

PAGE_ITEMS = 50
MAX_PAGE_DIGITS = 6

_TOLD = {
    "done": "Approved and done.",
    "agreed": "Approved. The calendar has not answered yet, and will be asked again.",
    "declined": "Declined. Nothing was changed.",
}


async def count_new(business: Business) -> int:
    return await business.inbox.count_new() + len(await ReviewQueue(business).waiting())


async def page(visit: Visit, problem: str | None = None) -> Response:
    business, done = visit.require_business(), "done" in visit.query
    asked = visit.query.get("page", "")[:MAX_PAGE_DIGITS]
    number = int(asked) if asked.isdecimal() else 0
    items = await business.inbox.items(done=done, limit=PAGE_ITEMS + 1, skip=number * PAGE_ITEMS)
    return visit.show(
        "inbox.html",
        400 if problem else 200,
        done=done,
        number=number,
        items=items[:PAGE_ITEMS],
        more=len(items) > PAGE_ITEMS,
        reviews=[] if done else await ReviewQueue(business).waiting(),
        problem=problem,
        told=_TOLD.get(visit.told),
    )


async def act(visit: Visit) -> Response:
    business, form, told = visit.require_business(), visit.form, None
    try:
        if form.get("do") in ("approve", "decline"):
            told = await _review(business, form)
        else:
            await mark(business, form)
    except (InputError, UsageError) as problem:
        return await page(visit, str(problem))
    here = {name: visit.query.get(name) for name in ("done", "page")}
    return visit.go_to("desk", business.key, "inbox", **here, told=told)


async def mark(business: Business, form: Form) -> None:
    try:
        done, seen = {"done": True, "reopen": False}[form["do"]], float(form["seen"])
    except (KeyError, ValueError):
        raise InputError(fields.RELOAD) from None
    if not await business.inbox.mark(fields.required(form, "id"), seen, done=done):
        raise UsageError("Nothing was marked: there is newer news about that. Read it first.")


async def _review(business: Business, form: Form) -> str:
    queue, request = ReviewQueue(business), fields.required(form, "id")
    try:
        if form["do"] == "approve":
            standing = await queue.approve(request)
        else:
            standing = "declined" if await queue.decline(request) else None
    except AtepError:
        raise UsageError("The calendar did not answer, so nothing was decided.") from None
    if standing is None:
        raise UsageError("That request was decided already, here or by someone else.")
    if standing == "failed":
        raise UsageError("That can no longer be done: the time has gone, or the booking changed.")
    return standing
