"""Opens the ATEP parties of a node: its businesses, and its calling platform."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from starlette.routing import BaseRoute

from offhook.business.business import Business
from offhook.business.calendar import open_calendar
from offhook.business.call import answer
from offhook.business.customers.notices import TextSender
from offhook.business.desk import Desk
from offhook.business.role import open_business, take_jobs
from offhook.caller.caller import Caller
from offhook.caller.platform import Platform
from offhook.conversation.brains.brain import Brain
from offhook.conversation.brains.settings import NO_MODEL, open_brain
from offhook.errors import UsageError
from offhook.identity.discovery import Discovery
from offhook.identity.finder import CardFinder
from offhook.identity.keys import Keyring
from offhook.integrations.outside_desk import OutsideDesk
from offhook.legs.leg import Leg
from offhook.runtime.context import Runtime
from offhook.server import trial
from offhook.server.approvals.links import LinkApprover
from offhook.server.approvals.page import approval_route
from offhook.server.config import BusinessTable, Config
from offhook.server.hosting import host_card, hosted_numbers
from offhook.server.lines import answer_line, open_line
from offhook.server.notifications import Webhook, mail_to_staff
from offhook.server.phones import Phones


@dataclass
class Parties:
    caller: Caller | None = None
    approvals: LinkApprover | None = None
    businesses: dict[str, Business] = field(default_factory=dict)
    routes: list[BaseRoute] = field(default_factory=list)

    async def answer(self, leg: Leg) -> None:
        """Give a call to the business whose number was dialled. An only business takes them all."""
        for business in self.businesses.values():
            if leg.info.dialled in business.settings.numbers or len(self.businesses) == 1:
                await answer(business, leg)
                return


async def open_parties(
    runtime: Runtime,
    config: Config,
    stack: AsyncExitStack,
    phones: Phones,
    desks: Mapping[str, Desk],
    brain: Brain | None = None,
) -> Parties:
    parties = Parties()
    if unknown := set(desks) - set(config.all_businesses):
        raise UsageError(
            f"There is a desk for `{min(unknown)}`, but no such business in the settings."
        )
    if not (config.caller or config.all_businesses):
        return parties
    keyring = Keyring(runtime.data)
    discovery = Discovery(runtime, await CardFinder.open(runtime), config.registries)
    webhook = Webhook(runtime, config.webhook) if config.webhook else None
    if brain is None and config.brain.use != NO_MODEL:
        brain = await stack.enter_async_context(open_brain(config.brain))
    for key, settings in config.all_businesses.items():
        business = Business(
            runtime,
            key,
            settings,
            desk=desks.get(key) or await open_desk(runtime, key, settings),
            keyring=keyring,
            discovery=discovery,
            card_path=config.card_path(key),
            brain=brain,
            texts=_text_sender(runtime, config, key),
        )
        parties.businesses[key] = business
        parties.routes += _keep_staff_told(business, settings, webhook)  # before any job runs
        parties.routes += await open_business(business)
        phones.hellos.append(business.hello)
        if isinstance(business.desk, OutsideDesk) and not phones.dial_only:
            runtime.spawn(business.desk.warn_if_unreadable())
        if not phones.dial_only:
            take_jobs(business)
            if settings.line:
                await answer_line(business, settings.line, stack)
    if config.caller:
        path = config.card_path("caller")
        platform = Platform(
            runtime, config.caller, keyring=keyring, discovery=discovery, card_path=path
        )
        if webhook:
            webhook.follow(platform.archive, config.caller.retention_days)
        await platform.start()
        platform.brain = brain
        parties.caller = Caller(platform, phones.for_target, config.region)
        if config.caller.line:
            parties.caller.line = await open_line(runtime, config.caller.line, stack)
        if config.trial:
            parties.caller.cards |= trial.cards()
        parties.routes += platform.routes
        if config.approvals:
            parties.caller.approver = parties.approvals = LinkApprover(runtime, config.approvals)
            await parties.approvals.start()
            parties.routes.append(approval_route(parties.approvals))
        if usual := config.caller.principal:
            phones.hellos.append(config.caller.hello(usual.name, usual.contact))
    if config.businesses and not config.registry:  # which has these paths itself
        parties.routes.append(hosted_numbers(parties.businesses.values()))
        if not (config.business or config.caller):
            parties.routes.append(host_card(runtime, keyring, config.host))
    if parties.businesses and phones.can_answer:
        phone = await phones.for_answering()
        for business in parties.businesses.values():
            await phone.prepare(business.hello)
        phone.answer_with(parties.answer)
    return parties


def _keep_staff_told(
    business: Business, settings: BusinessTable, webhook: Webhook | None
) -> list[BaseRoute]:
    if webhook:
        webhook.follow(business.archive, settings.retention_days)
    if settings.staff_emails:
        business.archive.news.listeners.append(mail_to_staff(business, settings.staff_emails))
    if not settings.feed_token:
        return []
    from offhook.server.feed import feed_route

    return [feed_route(business, settings.feed_token)]


def _text_sender(runtime: Runtime, config: Config, key: str) -> TextSender | None:
    settings = config.all_businesses[key]
    if settings.texts is None:
        return None
    from offhook.integrations.texts import TwilioTexts, WebhookTexts

    if settings.texts.url is None and config.twilio:
        return TwilioTexts(config.twilio, settings.numbers[0], settings.texts)
    return WebhookTexts(runtime.fetcher, key, settings.numbers[0], settings.texts)


async def open_desk(runtime: Runtime, key: str, settings: BusinessTable) -> Desk:
    if settings.caldav:
        from offhook.integrations.caldav import open_caldav_desk

        return await open_caldav_desk(runtime, key, settings.desk, settings.caldav)
    if settings.webhook_desk:
        from offhook.integrations.webhook_desk import open_webhook_desk

        return await open_webhook_desk(runtime, key, settings.desk, settings.webhook_desk)
    return await open_calendar(runtime, key, settings.desk)
