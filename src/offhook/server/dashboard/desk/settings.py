"""The owner's page: hours, closed days, services, providers, answers and do-not-call."""

from datetime import date

from starlette.responses import Response

from offhook.business.desk.hours import read_closed
from offhook.business.do_not_call import typed_domain
from offhook.errors import InputError, UsageError
from offhook.server.dashboard.desk import fields, settings_forms
from offhook.server.dashboard.site import Visit, fingerprint


async def page(visit: Visit, problem: Exception | None = None) -> Response:
    business = visit.require_business()
    stale = isinstance(problem, settings_forms.EditIsStale)
    return visit.show(
        "settings.html",
        400 if problem else 200,
        problem=problem and str(problem).replace("`", ""),
        typed={} if stale else visit.form,
        refused=await business.do_not_call.all(),
        key_of=settings_forms.key_of,
        hours_by_day=settings_forms.hours_by_day,
        fingerprint=fingerprint,
        ends_of=_ends_of,
    )


async def act(visit: Visit) -> Response:
    business, form = visit.require_business(), visit.form
    try:
        match form.get("do"):
            case "refuse":
                await business.do_not_call.add(typed_domain(fields.required(form, "platform")))
            case "allow":
                await business.do_not_call.remove(fields.required(form, "platform"))
            case _:
                await settings_forms.save(business, form)
    except (InputError, UsageError) as problem:
        await business.edits.load()
        return await page(visit, problem)
    return visit.go_to("desk", business.key, "settings", told=form.get("part"))


def _ends_of(closed: str) -> tuple[date, date]:
    days = read_closed([closed])
    return min(days), max(days)
