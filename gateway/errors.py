"""Failures that are reported to a person, in no particular API's shape."""

import re

# The keys within these are the client's own text.
_OPEN_MAPS = re.compile(r"(metadata|logit_bias)\b.*", re.DOTALL)


class StartupError(Exception):
    """The server cannot start. The message says what to change."""


class RequestError(Exception):
    """A request failed. `param` names the field at fault, if there is one."""

    def __init__(
        self,
        message: str,
        *,
        param: str | None = None,
        code: str | None = None,
        status: int = 400,
        retry: bool = True,
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        self.status = status
        # False where a status that SDKs retry would only cost the same generations again.
        self.retry = retry

    @property
    def for_the_log(self) -> str:
        """The code and the field, and not the message, which may quote the request."""
        code = self.code or ("invalid_request" if self.status < 500 else "server_error")
        field = _OPEN_MAPS.sub(r"\1", self.param or "")
        return f"{code} {field}".rstrip()


class ContextOverflow(RequestError):
    CODE = "context_length_exceeded"

    def __init__(self, tokens: int, context_length: int, *, is_estimate: bool = False) -> None:
        super().__init__(
            f"This model's maximum context length is {context_length} tokens, but the messages "
            f"and tools take {'about ' if is_estimate else ''}{tokens} tokens and leave no room "
            "for an answer.",
            param="messages",
            code=self.CODE,
        )
        self.tokens = tokens
        self.context_length = context_length
