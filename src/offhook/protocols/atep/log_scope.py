"""Whether a session's log tells of anything but one receipt's task."""

from offhook.protocols.canonical import Json, canonical, without

_WHEN = ("slot", "start", "to")


def is_only_about(receipt: Json, log: list[Json]) -> bool:
    """Whether the log holds nothing but this receipt's task.

    A search for the receipt's service, and tries at other times, are part of its task.
    """
    intent, service = receipt["intent"], (receipt.get("details") or {}).get("service")
    asked: set[bytes] = set()
    for envelope in log:
        kind, body = envelope.get("type"), envelope.get("body") or {}
        if kind == "receipt":
            return False
        if kind not in ("intent", "handoff"):
            continue
        name, request = (body["intent"], body["request"]) if kind == "intent" else (kind, body)
        if name == "availability" and intent in ("book", "reschedule"):
            if request.get("service") != service:
                return False
        elif name != intent:
            return False
        elif name in ("book", "reschedule"):
            asked.add(canonical(without(request, *_WHEN)))
        elif not (request.get("accept") and request.get("reference") == receipt.get("reference")):
            asked.add(canonical(request))
    return len(asked) <= 1
