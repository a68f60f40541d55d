"""The public names. `__all__` is made from these imports."""

from .business.desk import Booking as Booking
from .business.desk import Desk as Desk
from .business.desk import Opening as Opening
from .business.desk import extension as extension
from .caller.approvals import Approver as Approver
from .caller.approvals import Question as Question
from .caller.caller import Caller as Caller
from .calls.report import CallReport as CallReport
from .calls.report import Outcome as Outcome
from .calls.tasks import Availability as Availability
from .calls.tasks import Book as Book
from .calls.tasks import Cancel as Cancel
from .calls.tasks import Extension as Extension
from .calls.tasks import Goal as Goal
from .calls.tasks import Handoff as Handoff
from .calls.tasks import Message as Message
from .calls.tasks import Principal as Principal
from .calls.tasks import Quote as Quote
from .calls.tasks import Reschedule as Reschedule
from .calls.transcript import ToolCall as ToolCall
from .calls.transcript import Transcript as Transcript
from .calls.transcript import Turn as Turn
from .calls.verdict import Verdict as Verdict
from .conversation.brains.brain import Brain as Brain
from .conversation.brains.brain import Situation as Situation
from .conversation.brains.tools import ToolUse as ToolUse
from .errors import OffhookError as OffhookError
from .errors import VerificationError as VerificationError
from .protocols.atep.bundle import Verified as Verified
from .protocols.atep.bundle import verify as verify
from .protocols.atep.intents import AvailabilityRequest as AvailabilityRequest
from .protocols.atep.values import Money as Money
from .protocols.atep.values import Terms as Terms
from .protocols.atep.values import Window as Window
from .server.asgi import mount as mount
from .server.node import Node as Node
from .server.node import open_node as open_node
from .verdict.batch import JudgedCall as JudgedCall
from .verdict.batch import judge_files as judge_files
from .verdict.files import LeftOut as LeftOut
from .verdict.formats.vcon import to_vcon as to_vcon
from .verdict.judge import judge as judge

__version__: str
