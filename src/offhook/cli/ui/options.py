"""Options that several commands take."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token, convert


def _whole_number(_: Any, tokens: Sequence[Token]) -> int:
    if not re.fullmatch(r"-?[0-9]{1,40}", typed := tokens[0].value.strip()):
        raise ValueError("Give a whole number, in digits alone.")
    return int(typed)


def _choice(kind: Any, tokens: Sequence[Token]) -> Any:
    return convert(kind, [token.evolve(value=token.value.strip().lower()) for token in tokens])


WHOLE = Parameter(converter=_whole_number)
"""cyclopts would round 2.5, and take 1.000 for one."""
ANY_CASE = Parameter(converter=_choice)

Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Texts = Annotated[list[str] | None, Parameter(negative="")]
AsJson = Annotated[Flag, Parameter("--json", help="Print a line of JSON for each result.")]
ConfigFile = Annotated[Path, Parameter(help="The settings file, which `offhook init` writes.")]
FetchFile = Annotated[
    Path | None,
    Parameter(help="A settings file whose [fetch] table applies: offhook.toml, if it is here."),
]
