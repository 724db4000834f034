"""Failures that are reported to a person, in no particular API's shape."""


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
