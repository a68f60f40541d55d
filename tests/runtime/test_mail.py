import asyncio
import email
import ssl
from contextlib import asynccontextmanager

import pytest
from aiosmtpd.smtp import SMTP

from offhook import cli
from offhook.runtime.net.mail import MailSettings
from tests.support.network import free_port


class Mailbox:
    def __init__(self, refusals=0):
        self.refusals, self.taken = refusals, []

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Later"
        self.taken.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content)))
        return "250 OK"


@asynccontextmanager
async def smtp_server(mailbox, certificates=None):
    tls = None
    if certificates:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificates.cert, certificates.key)
    port = free_port()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(mailbox, hostname="mail.example", tls_context=tls), "127.0.0.1", port
    )
    try:
        yield MailSettings(host="127.0.0.1", port=port, sender="calls@clinic.example")
    finally:
        server.close()


async def queue(runtime, to="it@caller.example"):
    await runtime.store.run(
        lambda tx: runtime.outbox.add(
            tx, "n_1", owner="business", to=to, subject="Hello\r\nBcc: x@other.example", text="Été"
        )
    )


async def test_a_mail_waits_in_view_without_smtp_and_goes_after_a_restart_with_it(
    virtual_time, new_runtime, database, certificates, caplog
):
    async with new_runtime(database=database) as runtime:
        await runtime.outbox.start()
        await queue(runtime)
        await asyncio.sleep(86400)
        assert len(await runtime.outbox.unsent()) == 1 and "offhook outbox" in caplog.text

    mailbox = Mailbox(refusals=2)
    async with (
        smtp_server(mailbox, certificates) as mail,
        new_runtime(mail=mail, database=database) as runtime,
    ):
        await runtime.outbox.start()
        await asyncio.sleep(600)
        assert await runtime.outbox.unsent() == []

    ((recipients, message),) = mailbox.taken
    assert (recipients, message["Bcc"]) == (["it@caller.example"], None)
    assert message.get_payload(decode=True).decode().strip() == "Été"


@pytest.mark.parametrize(
    ("to", "tls", "problem"),
    [("it@caller.example", False, "STARTTLS"), ("a,b@other.example", True, "not an address")],
)
async def test_a_mail_that_cannot_go_safely_stays_with_its_reason(
    virtual_time, new_runtime, certificates, to, tls, problem
):
    mailbox = Mailbox()
    async with (
        smtp_server(mailbox, certificates if tls else None) as mail,
        new_runtime(mail=mail) as runtime,
    ):
        await runtime.outbox.start()
        await queue(runtime, to)
        await asyncio.sleep(5)

        assert problem in (await runtime.outbox.unsent())[0].problem and mailbox.taken == []


def test_the_command_shows_a_waiting_mail_until_it_is_dismissed(new_runtime, tmp_path, capsys):
    async def leave_one():
        async with new_runtime() as runtime:
            await queue(runtime)

    asyncio.run(leave_one())
    (tmp_path / "offhook.toml").write_text("")
    command = ["outbox", "--config", str(tmp_path / "offhook.toml")]

    assert cli.run(command) == 1
    assert "To: it@caller.example" in capsys.readouterr().out
    assert [cli.run([*command, "--dismiss", "n_1"]), cli.run(command)] == [0, 0]
