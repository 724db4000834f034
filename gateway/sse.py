"""Reading server-sent events."""

from collections.abc import AsyncIterator


async def event_data(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Each `data:` line's content. httpx's lines would also end at a U+2028 within the JSON."""
    rest = b""
    async for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield line[5:].strip()
