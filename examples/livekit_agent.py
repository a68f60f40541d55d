"""A LiveKit agent that answers as the business in offhook.toml, and books for its caller.

    python examples/livekit_agent.py

It needs LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET. A SIP dispatch rule for the agent
`offhook` sends it calls. To have it place one, dispatch it with metadata such as
{"trunk": "ST_...", "number": "+14635550100", "service": "check-up", "card": "clinic.example"}.
`card` is the domain of their ATEP card, if they have one.
"""

import asyncio
import json
from functools import partial

from livekit.agents import Agent, AgentServer, AgentSession, JobExecutorType

import offhook
from offhook.integrations.livekit import LiveKitCall


class Assistant(Agent):
    def __init__(self):
        super().__init__(instructions="You speak on the phone. Be brief.")

    async def on_enter(self):
        self.session.generate_reply()


def new_session():
    """Yours: a recognizer, a model and a voice."""
    return AgentSession(stt="deepgram/nova-3", llm="openai/gpt-5.4-mini", tts="cartesia/sonic-3")


async def attend(node, ctx):
    call = LiveKitCall(ctx, new_session(), Assistant())
    if ctx.job.metadata:
        job = json.loads(ctx.job.metadata)
        task, card = offhook.Book(job["service"]), job.get("card")
        report = await call.place(node.caller, job["number"], task, trunk=job["trunk"], card=card)
    else:
        report = await call.answer(node.business)
    print(f"{report.label}: {report.agreed or ' '.join(report.reasons)}")
    ctx.shutdown()
    return report


async def main():
    # Threads, so that every job can use the one node that serves our card and sessions.
    server = AgentServer(job_executor_type=JobExecutorType.THREAD)
    async with offhook.open_node() as node:
        server.rtc_session(partial(attend, node), agent_name="offhook")
        await server.run()


if __name__ == "__main__":
    asyncio.run(main())
