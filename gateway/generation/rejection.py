"""What the model wrote and the client does not get."""

from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.output import RepairCause
from grammars.schema.validation import Violation, shortened

_QUOTED_CHARACTERS = 2000


@dataclass(frozen=True)
class Rejection:
    cause: RepairCause
    # Empty for an answer.
    name: str
    # The call's arguments, or the answer.
    text: str
    violations: tuple[Violation, ...] = ()
    # Why a malformed call could not be read.
    reason: str = ""

    def error(self) -> RequestError:
        what = f"call to {self.name!r}" if self.name else "answer"
        if self.violations:
            first = self.violations[0]
            fault = f"breaks the keyword {first.keyword!r} at {first.path}: {first.message}"
        else:
            fault = f"cannot be read: {self.reason}" if self.reason else "names no callable tool"
        return RequestError(
            f"The model's {what} {fault}. It wrote: {shortened(self.text, _QUOTED_CHARACTERS)}",
            code="invalid_tool_call" if self.name else "invalid_answer",
            status=422,
            retry=False,
        )
