"""The `[switchboard]` table. Each limit defaults to the protocol's own figure, where it has one."""

import msgspec

from offhook.errors import InputError
from offhook.protocols.switchboard import MAX_FRAME_BYTES, parse_address
from offhook.runtime.settings import Secret, Table

MINUTE, HOUR, DAY = 60, 3600, 86400  # seconds
KIB = 1024


class Limits(Table):
    # Requests
    requests_per_minute: int = 1200  # for each IP address, or IPv6 /64
    registrations_per_minute: int = 60  # likewise
    secret_uses_per_minute: int = 120  # passes, notes and devices, for each line
    pass_seconds: int = 120
    lines: int = 1_000_000  # ours

    # Domain proofs
    challenge_days: int = 7  # ours
    recheck_seconds: float = 30 * DAY
    recheck_retry_seconds: float = 6 * HOUR
    dark_after_seconds: float = 3 * DAY

    # The door
    capacity: int = 500
    list_entries: int = 500
    listing_name_chars: int = 60
    listing_about_chars: int = 200
    directory_page: int = 1000  # ours; listings in one answer
    payment_memory_seconds: float = 10 * MINUTE

    # Ringing
    calls_per_minute: int = 60  # from one line
    rings_per_10_seconds: int = 600  # to one line, at one node
    answerers: int = 100
    answerer_silence_seconds: float = 90
    answerer_frames_per_minute: int = 2400  # ours; enough to decline every ring of a busy line
    ring_answerer_seconds: float = 8
    ring_seconds: float = 25
    talk_token_seconds: float = 30
    knocks_per_minute: int = 10
    knock_memory_seconds: float = HOUR
    ring_wakes_per_minute: int = 6
    knock_wakes_per_minute: int = 1
    ring_wake_seconds: float = 5
    knock_wake_seconds: float = 3

    # Talking
    frame_bytes: int = MAX_FRAME_BYTES
    says_per_minute: int = 60
    signals_per_minute: int = 120  # ours; every other frame on a call, such as `moment`
    call_seconds: float = 10 * MINUTE
    waiting_messages: int = 8
    waiting_bytes: int = 256 * KIB
    backlog_bytes: int = 1024 * KIB  # ours; sent to a socket and not read

    # Request mode
    hold_seconds: float = 25
    greeting_seconds: float = 3  # ours; how long a first request with no words waits for some
    idle_seconds: float = 60
    private_web_calls: int = 1
    private_web_call_seconds: float = 2 * MINUTE

    # Missed calls
    note_seconds: float = 7 * DAY
    notes: int = 50
    stranger_notes: int = 20
    allowed_notes_per_hour: int = 20
    stranger_notes_per_hour: int = 5
    allowed_window_seconds: float = 10 * MINUTE
    stranger_window_seconds: float = HOUR
    devices: int = 5

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            if not 0 < value < float("inf"):
                raise ValueError(f"`{name}` must be above zero")

    @property
    def deleted_days(self) -> int:
        """How long a deleted line is remembered: until every earlier challenge has lapsed."""
        return self.challenge_days + 1


class SwitchboardSettings(Table):
    operator: str = "Offhook"  # who runs it; only `own_lines` may use this name in a listing
    own_lines: tuple[str, ...] = ()
    contact: str | None = None  # an email address, for the default pages and for push services
    invites: tuple[Secret, ...] = ()  # with any, registration takes one of them
    terms: str | None = None  # URLs, in place of the default pages
    rules: str | None = None
    privacy: str | None = None
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if not any(character.isalnum() for character in self.operator):
            raise ValueError("`operator` must be a name")
        if any(not invite or invite != invite.strip() for invite in self.invites):
            raise ValueError("an invite may not be empty, or begin or end with a space")
        try:
            for address in self.own_lines:
                parse_address(address)
        except InputError as error:
            raise ValueError(f"own_lines: {error}") from None
