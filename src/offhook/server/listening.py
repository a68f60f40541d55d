"""Opens the socket that a server listens on, or says why it cannot."""

import errno
import socket

from offhook.errors import SettingsError
from offhook.server.config import ServerSettings

BACKLOG = 2048


def listen(settings: ServerSettings, setting: str = "listen") -> socket.socket:
    host, port = settings.host_and_port(setting)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        created = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = "another program is using that port. Stop it, or change"
        elif error.errno == errno.EACCES:
            problem = "this user may not open that port. Change"
        else:
            problem = "it is not an address of this machine. Change"
        raise SettingsError(
            f"Cannot listen on {getattr(settings, setting)}: {problem} `{setting}` under [server]."
        ) from error
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, created.detach())
