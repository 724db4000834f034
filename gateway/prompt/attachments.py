"""What becomes of a sound, a file, or an image that is not passed on to the model.

A client sends its history again on every turn, so refusing one there would end the conversation
for good. It becomes a note. Only one that the user has just attached is refused.
"""

from collections.abc import Sequence

from gateway.errors import RequestError
from gateway.request import Message

# The types of part in the three APIs and in vLLM, with the kind of each.
ATTACHMENTS = {
    **dict.fromkeys(("image", "image_url", "input_image", "image_embeds"), "image"),
    **dict.fromkeys(("image_pil", "image_file", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio", "output_audio", "audio_embeds"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
    **dict.fromkeys(("document", "file", "input_file", "container_upload"), "file"),
}
# Claude Code looks for these words, and then takes the attachment out of the conversation.
_LEADS = {"image": "Could not process image", "file": "Could not process PDF or file"}


def refuse_new_attachment(messages: Sequence[Message]) -> None:
    spoken = (message for message in reversed(messages) if message.role != "system")
    if (newest := next(spoken, None)) is None or newest.role != "user" or not newest.stand_ins:
        return
    # Where results can hold only text, clients put a tool's picture in a user message after them.
    if next((message.role for message in spoken if message.role != "user"), None) == "tool":
        return
    for part in newest.stand_ins:
        if kind := ATTACHMENTS.get(part.type):
            fault = part.problem or f"is of type {part.type!r}, which this model does not take"
            raise RequestError(
                f"{_LEADS.get(kind, f'Could not process {kind}')}: {part.field} {fault}. "
                "Send the message without it.",
                param=part.field,
                code="unsupported_content",
            )
