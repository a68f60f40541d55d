"""One call written in each format, by the vendor's own SDK types where it has an SDK."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.support import needs

BEGAN = datetime(2027, 1, 5, 2, 30, tzinfo=UTC)  # Monday evening in Chicago
OURS, THEIRS = "+13125550100", "+13125550142"


class Said(NamedTuple):
    speaker: str
    text: str
    start: int
    end: int


class Used(NamedTuple):
    name: str
    arguments: dict
    result: str
    start: int


class Script(NamedTuple):
    id: str
    inbound: bool
    steps: list

    @property
    def said(self):
        return [step for step in self.steps if isinstance(step, Said)]

    @property
    def direction(self):
        return "inbound" if self.inbound else "outbound"

    @property
    def numbers(self):
        return (THEIRS, OURS) if self.inbound else (OURS, THEIRS)


def script(id, *lines, inbound=False):
    """A line is `us: words`, `them: words`, or a tool's name, arguments and result."""
    steps, now = [], 0
    for line in lines:
        if isinstance(line, str):
            speaker, text = line.split(": ", 1)
            steps.append(Said(speaker, text, now, now + 1 + len(text) // 16))
            now = steps[-1].end + 1
        else:
            steps.append(Used(*line, now))
    return Script(id, inbound, steps)


def moment(seconds):
    return BEGAN + timedelta(seconds=seconds)


def ms(seconds):
    return round(moment(seconds).timestamp() * 1000)


def wire(model):
    return json.loads(model.model_dump_json(by_alias=True, exclude_none=True))


def offhook(call):
    tools = [
        {"name": step.name, "arguments": step.arguments, "result": step.result}
        | {"after": sum(isinstance(each, Said) for each in call.steps[:place])}
        for place, step in enumerate(call.steps)
        if isinstance(step, Used)
    ]
    return {
        "id": call.id,
        "started_at": BEGAN.isoformat(),
        "number": THEIRS,
        "direction": call.direction,
        "reported_complete": True,
        "turns": [step._asdict() for step in call.said],
    } | ({"tool_calls": tools} if tools else {})


def vapi(call):
    sdk, messages = needs.module("vapi"), []
    prompt = "Ask what the caller needs. Answer questions about refunds and opening hours."
    messages.append(
        sdk.SystemMessage(role="system", message=prompt, time=ms(-1), seconds_from_start=0)
    )
    for number, step in enumerate(call.steps):
        at = {"time": ms(step.start), "seconds_from_start": step.start}
        if isinstance(step, Said):
            kind, role = (
                (sdk.BotMessage, "bot") if step.speaker == "us" else (sdk.UserMessage, "user")
            )
            messages.append(kind(role=role, message=step.text, end_time=ms(step.end), **at))
            continue
        function = sdk.ToolCallFunction(name=step.name, arguments=json.dumps(step.arguments))
        asked = wire(sdk.ToolCall(id=f"t{number}", type="function", function=function))
        answer = {"tool_call_id": f"t{number}", "name": step.name, "result": step.result}
        messages.append(
            sdk.ToolCallMessage(role="tool_calls", message="", tool_calls=[asked], **at)
        )
        messages.append(sdk.ToolCallResultMessage(role="tool_call_result", **answer, **at))
    outputs = {"4f1c": {"name": "Success Evaluation - Pass/Fail", "result": True}}
    return wire(
        sdk.Call(
            id=call.id,
            org_id="org",
            type=f"{call.direction}PhoneCall",
            created_at=moment(-9),
            updated_at=moment(90),
            started_at=BEGAN,
            customer=sdk.CreateCustomerDto(number=THEIRS),
            analysis=sdk.Analysis(),
            artifact=sdk.Artifact(messages=messages, structured_outputs=outputs),
        )
    )


def retell(call, key="transcript_with_tool_calls"):
    entries = []
    for number, step in enumerate(call.steps):
        if isinstance(step, Said):
            role = "agent" if step.speaker == "us" else "user"
            words = [{"word": step.text, "start": step.start, "end": step.end}]
            entries.append({"role": role, "content": step.text, "words": words})
            continue
        asked = {"name": step.name, "arguments": json.dumps(step.arguments)}
        entries.append({"role": "tool_call_invocation", "tool_call_id": f"t{number}", **asked})
        answer = {"content": step.result, "successful": True}
        entries.append({"role": "tool_call_result", "tool_call_id": f"t{number}", **answer})
    return wire(
        needs.module("retell.types").PhoneCallResponse(
            call_id=call.id,
            agent_id="agent",
            agent_version=1,
            call_status="ended",
            call_type="phone_call",
            direction=call.direction,
            from_number=call.numbers[0],
            to_number=call.numbers[1],
            start_timestamp=ms(0),
            call_analysis={"call_successful": True},
            **{key: entries},
        )
    )


def retell_scrubbed(call):
    return retell(call, "scrubbed_transcript_with_tool_calls")


def elevenlabs(call):
    sdk, entries = needs.module("elevenlabs"), []
    entry = sdk.ConversationHistoryTranscriptResponseModel
    for number, step in enumerate(call.steps):
        at = {"time_in_call_secs": step.start}
        if isinstance(step, Said):
            entries.append(
                entry(role="agent" if step.speaker == "us" else "user", message=step.text, **at)
            )
            continue
        tool = {"request_id": f"t{number}", "tool_name": step.name, "tool_has_been_called": True}
        asked = sdk.ConversationHistoryTranscriptToolCallCommonModelOutput(
            params_as_json=json.dumps(step.arguments), **tool
        )
        answer = sdk.ConversationHistoryTranscriptOtherToolsResultCommonModel(
            result_value=step.result, is_error=False, **tool
        )
        entries += [
            entry(role="agent", tool_calls=[asked], **at),
            entry(role="agent", tool_results=[answer], **at),
        ]
    phone = sdk.ConversationHistoryMetadataCommonModelPhoneCall_Twilio(
        direction=call.direction,
        agent_number=OURS,
        external_number=THEIRS,
        **dict.fromkeys(["phone_number_id", "stream_sid", "call_sid"], "x"),
    )
    conversation = sdk.GetConversationResponseModel(
        conversation_id=call.id,
        agent_id="agent",
        status="done",
        transcript=entries,
        metadata=sdk.ConversationHistoryMetadataCommonModel(
            start_time_unix_secs=ms(0) // 1000, call_duration_secs=60, phone_call=phone
        ),
        analysis=sdk.ConversationHistoryAnalysisCommonModel(
            call_successful="success", transcript_summary=""
        ),
        **dict.fromkeys(
            ["has_audio", "has_user_audio", "has_response_audio", "has_auxiliary_audio"], True
        ),
    )
    return {"type": "post_call_transcription", "data": wire(conversation)}


def livekit(call):
    agents = needs.module("livekit.agents")
    report, history = needs.module("livekit.agents.voice.report"), agents.ChatContext()
    for number, step in enumerate(call.steps):
        at = ms(step.start) / 1000
        if isinstance(step, Said):
            role = "assistant" if step.speaker == "us" else "user"
            spoken = {"started_speaking_at": at, "stopped_speaking_at": ms(step.end) / 1000}
            history.items.append(
                agents.ChatMessage(role=role, content=[step.text], created_at=at, metrics=spoken)
            )
            continue
        tool = {"call_id": f"t{number}", "name": step.name, "created_at": at}
        history.items.append(agents.FunctionCall(arguments=json.dumps(step.arguments), **tool))
        history.items.append(agents.FunctionCallOutput(output=step.result, is_error=False, **tool))
    events = [agents.UserStateChangedEvent(old_state="listening", new_state="speaking")]
    options = agents.AgentSession(vad=None).options
    return report.SessionReport(call.id, "RM_1", "room", options, events, history).to_dict()


def openai(call):
    sdk = needs.module("openai.types.chat")
    messages = [sdk.ChatCompletionSystemMessageParam(role="system", content="Answer questions.")]
    for number, step in enumerate(call.steps):
        if isinstance(step, Used):
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            asked = sdk.ChatCompletionMessageFunctionToolCall(
                id=f"t{number}", type="function", function=function
            )
            messages.append(wire(sdk.ChatCompletionMessage(role="assistant", tool_calls=[asked])))
            messages.append(
                sdk.ChatCompletionToolMessageParam(
                    role="tool", tool_call_id=asked.id, content=step.result
                )
            )
        elif step.speaker == "us":
            messages.append(wire(sdk.ChatCompletionMessage(role="assistant", content=step.text)))
        else:
            part = sdk.ChatCompletionContentPartTextParam(type="text", text=step.text)
            messages.append(sdk.ChatCompletionUserMessageParam(role="user", content=[part]))
    return messages


def pipecat(call):
    context = needs.module("pipecat.processors.aggregators.llm_context").LLMContext(openai(call))
    return {"messages": context.get_messages()}


def bland(call):
    """Bland's reply has no SDK type, so this follows its API reference."""
    phrases = [
        {"id": number, "created_at": moment(step.start).isoformat(), "text": step.text}
        | {"user": "assistant" if step.speaker == "us" else "user"}
        for number, step in enumerate(call.said)
    ]
    return {
        "call_id": call.id,
        "inbound": call.inbound,
        "completed": True,
        "answered_by": "human",
        "from": call.numbers[0],
        "to": call.numbers[1],
        "started_at": BEGAN.isoformat(),
        "transcripts": [*phrases, {"user": "agent-action", "text": "Ended call"}],
    }


def twilio(call):
    """Each turn in two sentences, listed by channel, and read back through the SDK's class."""
    sdk, sentences = needs.module("twilio.rest.intelligence.v2.transcript.sentence"), []
    for number, (speaker, text, start, end) in enumerate(halves(call)):
        payload = {"media_channel": 1 + (speaker == "them"), "sentence_index": number}
        payload |= {"transcript": text, "start_time": str(start), "end_time": str(end)}
        read = vars(sdk.SentenceInstance(None, payload, "GT1"))
        sentences.append({name: value for name, value in read.items() if name[0] != "_"})
    sentences.sort(key=lambda sentence: sentence["media_channel"])
    return {"sentences": sentences, "meta": {"next_page_url": None}}


def halves(call):
    for speaker, text, start, end in call.said:
        words = text.split()
        if len(words) > 3:
            yield Said(speaker, " ".join(words[:2]), start, start + 0.5)
            yield Said(speaker, " ".join(words[2:]), start + 0.5, end)
        else:
            yield Said(speaker, text, start, end)


def deepgram(call):
    sdk = needs.module("deepgram.types")
    utterances = [
        sdk.ListenV1ResponseResultsUtterancesItem(
            speaker=int(speaker == "us"), channel=0, transcript=text, start=start, end=end
        )
        for speaker, text, start, end in halves(call)
    ]
    metadata = sdk.ListenV1ResponseMetadata(
        request_id=call.id,
        sha256="",
        created=moment(10**6),
        duration=60,
        channels=1,
        models=[],
        model_info={},
    )
    results = sdk.ListenV1ResponseResults(channels=[], utterances=utterances)
    return wire(sdk.ListenV1Response(metadata=metadata, results=results))


def deepgram_words(call):
    sdk = needs.module("deepgram.types")
    word = sdk.ListenV1ResponseResultsChannelsItemAlternativesItemWordsItem
    channels = [
        {"alternatives": [{"words": [
            wire(word(word=each, start=step.start, end=step.end))
            for step in call.said if step.speaker == side for each in step.text.split()
        ]}]}
        for side in ("them", "us")
    ]  # fmt: skip
    return {"results": wire(sdk.ListenV1ResponseResults(channels=channels))}


def assemblyai(call):
    sdk = needs.module("assemblyai.types")
    utterances = [
        sdk.Utterance(
            speaker="A" if speaker == "us" else "B",
            text=text,
            start=start * 1000,
            end=end * 1000,
            confidence=0.9,
            words=[],
        )
        for speaker, text, start, end in call.said
    ]
    audio = "https://calls.example/1.wav"
    return wire(
        sdk.TranscriptResponse(
            id=call.id, status="completed", audio_url=audio, utterances=utterances
        )
    )


def vcon_text(call):
    dialog = [
        {"type": "text", "start": moment(start).isoformat(), "duration": end - start, "body": text}
        | {"parties": [0, 1], "originator": int(speaker == "us"), "encoding": "none"}
        for speaker, text, start, end in call.said
    ]
    parties = [{"tel": THEIRS, "role": "customer"}, {"tel": OURS, "role": "agent"}]
    return {"vcon": "0.4.0", "uuid": call.id, "parties": parties, "dialog": dialog}


def vcon_transcribed(call):
    dialog = {"type": "recording", "start": BEGAN.isoformat(), "parties": [0, 1]}
    analysis = {"type": "transcript", "dialog": 0, "vendor": "deepgram", "encoding": "json"}
    analysis["body"] = json.dumps(deepgram(call))
    return vcon_text(call) | {"dialog": [dialog], "analysis": [analysis]}


def name_of(step):
    return "Robin" if step.speaker == "us" else "Sam Lee"


def clock(seconds, mark="."):
    return f"00:{int(seconds) // 60:02}:{int(seconds) % 60:02}{mark}{round(seconds % 1 * 1000):03}"


def srt(call):
    cues, before = [], None
    for number, step in enumerate(halves(call), 48210):
        label = "" if step.speaker == before else f"{name_of(step)}: "
        times = f"{clock(step.start, ',')} --> {clock(step.end, ',')}"
        cues.append(f"{number}\n{times}\n{label}<i>{step.text}</i>\n")
        before = step.speaker
    return "\n".join(cues)


def vtt(call):
    cues = (
        f"cue-{n}\n{clock(s.start)[3:]} --> {clock(s.end)[3:]} align:start\n"
        f"<v {name_of(s)}>{s.text}</v>\n"
        for n, s in enumerate(halves(call))
    )
    return "\n".join(["WEBVTT\n", "NOTE Code: 4821\n", *cues])


def lines(form, between="\n"):
    def write(call):
        return between.join(
            form.format(
                name=name_of(s),
                text=s.text,
                start=clock(s.start),
                end=clock(s.end),
                at=moment(s.start),
            )
            for s in call.said
        )

    return write


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def call_rows(call):
    words = "\n".join(f"{'AI' if s.speaker == 'us' else 'User'}: {s.text}" for s in call.said)
    return [
        ["Calls in January"],
        [],
        [
            "Call ID",
            "Type",
            "Started At",
            "Customer Number",
            "Ended Reason",
            "Success Evaluation",
            "Transcript",
        ],
        [call.id, f"{call.direction}PhoneCall", BEGAN.isoformat(), THEIRS, "hangup", "true", words],
    ]


def turn_rows(call):
    turns = ([call.id, name_of(s), s.start, s.end, s.text] for s in call.said)
    return [["call_id", "speaker", "start", "end", "text"], *turns]


def workbook(rows):
    book, out = needs.module("openpyxl").Workbook(), io.BytesIO()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Calls")
    for row in rows:
        sheet.append(row)
    book.save(out)
    return out.getvalue()
