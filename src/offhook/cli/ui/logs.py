"""The log of a command that runs until it is stopped."""

import logging

from offhook.runtime.logs import JsonFormatter, TextFormatter


def log_to_stderr(log_format: str = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("uvicorn").setLevel(logging.ERROR)  # it warns of strangers' bad requests
    logging.getLogger("offhook").setLevel(logging.INFO)
