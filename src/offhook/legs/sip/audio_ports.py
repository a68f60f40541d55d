"""Keeps a call's RTP ports off the network when the phone listens on loopback.

baresip binds them to every interface and has no setting for it. It does say their numbers in the
SDP that it sends, so the sockets are found by those and tied to the loopback device.
"""

import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

_MEDIA_PORT = re.compile(r"^m=\w+ ([1-9]\d*) ", re.MULTILINE)
_EVERY_INTERFACE = ("0.0.0.0", "::")


def keep_on_loopback(sdp: str) -> None:
    if sys.platform != "linux":
        return
    ports = {int(rtp) + above for rtp in _MEDIA_PORT.findall(sdp) for above in (0, 1)}  # and RTCP
    for entry in Path("/proc/self/fd").iterdir():
        # Borrowed, not duplicated: closing a copy of a database's descriptor would drop its locks.
        with suppress(OSError):
            borrowed = socket.socket(fileno=int(entry.name))
            try:
                if borrowed.proto == socket.IPPROTO_UDP:
                    host, port, *_ = borrowed.getsockname()
                    if host in _EVERY_INTERFACE and port in ports:
                        borrowed.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            finally:
                borrowed.detach()
