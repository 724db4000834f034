"""Where `tests/gateway/test_prompt.py` finds the Chat translation."""

from gateway.api.chat.body import ChatBody
from gateway.api.chat.request import to_request

__all__ = ["ChatBody", "to_request"]
