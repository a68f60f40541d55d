"""Opens a business: its tables, its jobs and its routes."""

from functools import partial

from starlette.routing import Route

from offhook.business import tables
from offhook.business.atep import answerer
from offhook.business.atep.endpoint import AtepEndpoint
from offhook.business.atep.standing import standing_route
from offhook.business.atep.step import resume_job
from offhook.business.bookings.by_voice import VoiceAgreements
from offhook.business.business import Business
from offhook.conversation.records.archive import Archive

SWEEP_SECONDS = 3600


async def open_business(business: Business) -> list[Route]:
    runtime = business.runtime
    await runtime.store.migrate("business", tables.MIGRATIONS)
    await Archive.open(runtime.store, business.key)
    await VoiceAgreements(business).open()
    await business.edits.load()
    return [
        *AtepEndpoint(business).routes,
        standing_route(business),
        business.identity.route(runtime.public_url),
    ]


def take_jobs(business: Business) -> None:
    """Run the business's jobs in this process.

    Only for a process that serves: one beside it may not have the business's own desk.
    """
    jobs = business.runtime.jobs
    jobs.handle(resume_job(business), partial(answerer.resume, business))
    jobs.handle(business.inbox.job, business.tell_desk)
    jobs.handle(business.customers.job, business.customers.work)
    jobs.every(f"sweep {business.key}", SWEEP_SECONDS, business.sweep)
    VoiceAgreements(business).take_jobs()
    business.runtime.spawn(business.edits.keep_up())
