"""Offhook: call anyone, know who answered, and keep proof of what was agreed."""

import lazy_loader

__version__ = "0.1.0"

# Each name in __init__.pyi is imported at first use, so that judging does not load a server.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
