"""Conversations as trimmers and agents leave them, spelled for each API.

Each text is a word of its own, so that a prompt shows which of them it has lost.
"""

import json
from base64 import b64encode
from dataclasses import dataclass
from itertools import count

PICTURE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADU"
    "lEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PICTURE_URL = f"data:image/png;base64,{PICTURE}"
PARAMETERS = {
    "type": "object",
    "properties": {"port": {"type": "string", "description": "A port."}},
    "required": ["port"],
}
ABOUT = {"name": "ferry_times", "description": "Ferry times."}


@dataclass
class Turn:
    role: str
    text: str
    # Each call's argument is its id.
    calls: tuple[str, ...] = ()
    answers: str = ""
    thought: str = ""
    # One of `ODDITIES`, with the text within it.
    odd: tuple[str, str] = ("", "")

    @property
    def words(self):
        """Those that a prompt must hold. Templates may drop reasoning."""
        return [word for word in (self.text, *self.calls, self.odd[1]) if word]


ODDITIES = ("picture", "document", "hosted", "bare", "half")


def shuffled_history(random):
    words = (f"w{number:03}x" for number in count())

    def turn(role, text=True, **more):
        kind = random.choice(ODDITIES) if random.random() < 0.25 else ""
        odd = kind, next(words) if kind not in ("", "picture") else ""
        return Turn(role, next(words) if text else "", odd=odd, **more)

    def thought():
        return "A thought." if random.random() < 0.5 else ""

    turns = [turn("system") for _ in range(random.randrange(3))]
    for _ in range(random.randint(1, 3)):
        turns.append(turn("user"))
        for _ in range(random.randrange(3)):
            calls = tuple(next(words) for _ in range(random.randint(1, 2)))
            turns.append(turn("assistant", random.random() < 0.5, calls=calls, thought=thought()))
            turns += [turn("tool", answers=call) for call in calls]
            if random.random() < 0.2:
                turns.append(turn("system"))
        turns.append(turn("assistant", thought=thought()))
    for _ in range(random.randrange(4)):
        start, end = sorted(random.randrange(len(turns) + 1) for _ in range(2))
        run, rest = turns[start:end], turns[:start] + turns[end:]
        at = random.randrange(len(rest) + 1)
        trimmed, moved = rest, rest[:at] + run + rest[at:]
        turns = random.choice([trimmed, moved, turns[start:], turns[:end]]) or turns
    # An attachment is refused only in the newest message.
    newest = next((turn for turn in reversed(turns) if turn.role != "system"), None)
    if newest and newest.role == "user" and newest.odd[0] == "picture":
        newest.odd = "", ""
    return turns


def _parts(turn, text_type, **odd_parts):
    kind, word = turn.odd
    odd = {"bare": word, "half": {"type": text_type, "text": f"{word}\ud83d"}, **odd_parts}
    parts = [{"type": text_type, "text": turn.text}] if turn.text else []
    return [*parts, odd[kind]] if kind else turn.text


def _arguments(call):
    return json.dumps({"port": call})


def _hosted(word):
    return {
        "type": "web_search_tool_result",
        "content": [{"title": word, "encrypted_content": "x"}],
    }


def _text_file(word):
    return f"data:text/plain;base64,{b64encode(word.encode()).decode()}"


def chat_body(turns):
    messages = []
    for turn in turns:
        content = _parts(
            turn,
            "text",
            picture={"type": "image_url", "image_url": {"url": PICTURE_URL}},
            document={"type": "file", "file": {"file_data": _text_file(turn.odd[1])}},
            hosted=_hosted(turn.odd[1]),
        )
        message = {"role": turn.role, "content": content, "reasoning": turn.thought}
        message["tool_calls"] = [
            {"id": _id(call), "function": {"name": ABOUT["name"], "arguments": _arguments(call)}}
            for call in turn.calls
        ]
        if turn.answers:
            message["tool_call_id"] = _id(turn.answers)
        messages.append(message)
    tool = {"type": "function", "function": {**ABOUT, "parameters": PARAMETERS}}
    return {"messages": messages, "tools": [tool, tool], "max_tokens": 1}


def _id(call):
    return f"id{call[1:4]}"


def messages_body(turns):
    messages = []
    for turn in turns:
        content = _parts(
            turn,
            "text",
            picture={"type": "image", "source": {"type": "base64", "data": PICTURE}},
            document={"type": "document", "source": {"type": "text", "data": turn.odd[1]}},
            hosted=_hosted(turn.odd[1]),
        )
        if turn.role == "tool":
            content = [
                {"type": "tool_result", "tool_use_id": _id(turn.answers), "content": content}
            ]
        elif turn.calls or turn.thought:
            said = [{"type": "text", "text": content}] if isinstance(content, str) else content
            content = [{"type": "thinking", "thinking": turn.thought}, *said]
            content += [
                {
                    "type": "tool_use",
                    "id": _id(call),
                    "name": ABOUT["name"],
                    "input": {"port": call},
                }
                for call in turn.calls
            ]
        messages.append({"role": "user" if turn.role == "tool" else turn.role, "content": content})
    tool = {**ABOUT, "input_schema": PARAMETERS}
    return {"messages": messages, "tools": [tool, tool], "max_tokens": 1}


def responses_body(turns):
    items = []
    for turn in turns:
        kind, word = turn.odd
        content = _parts(
            turn,
            "input_text",
            picture={"type": "input_image", "image_url": PICTURE_URL},
            document={"type": "input_file", "file_data": _text_file(word)},
            hosted="",
        )
        if kind == "hosted":
            items.append({"type": "compaction", "encrypted_content": PICTURE})
            items.append({"type": "web_search_call", "id": "ws_1", "action": {"query": word}})
        if turn.thought:
            items.append(
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": turn.thought}]}
            )
        if turn.role == "tool":
            items.append(
                {"type": "function_call_output", "call_id": _id(turn.answers), "output": content}
            )
        else:
            items.append(
                {"role": "developer" if turn.role == "system" else turn.role, "content": content}
            )
        items += [
            {
                "type": "function_call",
                "call_id": _id(c),
                "name": ABOUT["name"],
                "arguments": _arguments(c),
            }
            for c in turn.calls
        ]
    tool = {"type": "function", **ABOUT, "parameters": PARAMETERS}
    return {"input": items, "tools": [tool, tool], "max_output_tokens": 1, "store": False}


BODIES = {"chat_completions": chat_body, "messages": messages_body, "responses": responses_body}


def _object(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)[:1]}


_TEXT = {"type": "string"}
_VAN = _object(van_plate=_TEXT, van_length={"type": "integer", "description": "In cm."})
_BIKE = _object(bike_frame={"const": "tandem"})
NESTED_SCHEMAS = {
    "referred": {**_object(vehicle={"$ref": "#/$defs/V"}), "$defs": {"V": _VAN}},
    "optional": _object(vehicle={"anyOf": [_VAN, {"type": "null"}], "default": None}),
    "nullable": _object(vehicle={**_VAN, "type": ["object", "null"]}),
    "united": _object(vehicle={"oneOf": [_VAN, _BIKE]}),
    "joined": _object(vehicle={"allOf": [_VAN, _BIKE]}),
    "listed": _object(decks={"type": "array", "items": {"type": "array", "items": _VAN}}),
    "mapped": _object(lanes={"type": "object", "additionalProperties": _VAN}),
    "deep": _object(trip=_object(outward=_object(vehicle=_VAN))),
    "recursive": {
        **_object(convoy={"$ref": "#/definitions/C"}),
        "definitions": {"C": _object(leader=_VAN, towed={"$ref": "#/definitions/C"})},
    },
    "united_at_the_root": {"type": "object", "anyOf": [_VAN, _BIKE]},
    "referred_at_the_root": {"$ref": "#/$defs/V", "$defs": {"V": _VAN}},
}
