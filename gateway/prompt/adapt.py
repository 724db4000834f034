"""Rewriting messages so that a template shows all that they hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from gateway.prompt.image_marks import with_images_after_results
from gateway.prompt.probe import CallStyle, Habits
from gateway.prompt.wording import ACKNOWLEDGEMENT, GO_ON, write_note, write_remark, write_result
from parsers.description import Format, Thinking
from parsers.events import Call
from parsers.json_spelling import Json, to_json
from parsers.thinking import turn_start
from parsers.writer import write_calls


@dataclass(frozen=True)
class Adapter:
    habits: Habits
    format: Format
    thinking: Thinking

    def adapt(self, messages: list[Json], *, is_open: bool = False) -> list[Json]:
        """The messages are `template_messages`' own, and are changed in place.

        If the last one `is_open`, the model is to go on with it.
        """
        habits = self.habits
        self._place_reasoning(messages)
        if not (habits.takes_system and habits.takes_more_system and habits.takes_repeated_roles):
            messages = _with_one_system_message(messages, habits.takes_system)
        if habits.call_style is None:
            self._write_calls_as_text(messages)
        elif not habits.takes_parallel_calls:
            messages = _with_one_call_a_turn(messages)
        if not habits.shows_results:
            messages = _with_results_as_text(messages)
        elif habits.shows_images and not habits.shows_images_in_results:
            messages = with_images_after_results(messages)
        if not habits.takes_repeated_roles:
            messages = _alternating(messages)
        if style := habits.call_style:
            if not habits.takes_text_beside_calls:
                messages = list(self._with_remarks_moved(messages))
            _restyle_calls(messages, style)
        return self._with_missing_turns(messages, is_open)

    def _place_reasoning(self, messages: list[Json]) -> None:
        """A template that has a field for reasoning decides itself how much of it to replay."""
        habits, is_current = self.habits, True
        start = turn_start(self.thinking, habits.before_text)
        has_room = self.thinking.spellings and habits.takes_text_beside_calls and not start.closed
        for at in reversed(range(len(messages))):
            message = messages[at]
            is_current &= message["role"] != "user"
            if (reasoning := message.pop("reasoning", None)) is None:
                continue
            if habits.reasoning_key:
                message[habits.reasoning_key] = reasoning
            # Not where it may be joined to earlier text: templates cut all before a closer.
            elif (
                is_current
                and has_room
                and (habits.takes_repeated_roles or messages[at - 1]["role"] != "assistant")
            ):
                marks = self.thinking.spellings[0]
                opener = "" if start.opened else marks.open
                message["content"] = opener + reasoning + marks.close + message["content"]

    def _with_remarks_moved(self, messages: list[Json]) -> Iterator[Json]:
        """Text beside a call joins the reasoning only while the template still shows that."""
        habits, key = self.habits, self.habits.reasoning_key
        spoken = (
            at
            for at, m in enumerate(messages)
            if m["role"] in ("user", "assistant") and "tool_calls" not in m
        )
        loop_start = max(spoken, default=-1)
        for at, turn in enumerate(messages):
            if "tool_calls" in turn and (remark := turn["content"]):
                turn["content"] = ""
                if habits.takes_remark_apart and habits.takes_repeated_roles:
                    thought = {key: turn.pop(key)} if key and key in turn else {}
                    yield {"role": "assistant", "content": remark, **thought}
                elif key and at > loop_start and habits.always_shows_reasoning:
                    turn[key] = _joined(turn.get(key, ""), remark)
                elif habits.takes_repeated_roles:
                    yield {"role": "assistant", "content": remark}
                else:
                    result = messages[at + 1]
                    result["content"] = _joined(write_remark(remark), result["content"])
            yield turn

    def _with_missing_turns(self, messages: list[Json], is_open: bool) -> list[Json]:
        habits, last, filled = self.habits, "", []
        lacks_user = not habits.takes_no_user and all(m["role"] != "user" for m in messages)
        for message in messages:
            role = message["role"]
            if (last, role) == ("", "assistant") and (
                lacks_user or not habits.takes_assistant_first
            ):
                filled.append({"role": "user", "content": ""})
            elif (last, role) == ("tool", "user") and not habits.takes_user_after_results:
                filled.append({"role": "assistant", "content": ACKNOWLEDGEMENT})
            last = last if role == "system" else role
            filled.append(message)
        ends_in_answer = last == "assistant" and not (is_open or habits.takes_assistant_last)
        if ends_in_answer or (lacks_user and not last):
            filled.append({"role": "user", "content": GO_ON})
        return filled

    def _write_calls_as_text(self, messages: list[Json]) -> None:
        count = 0
        for message in messages:
            if functions := [call["function"] for call in message.pop("tool_calls", ())]:
                calls = [Call(f["name"], to_json(f["arguments"])) for f in functions]
                written = write_calls(self.format.spellings[0], calls, count)
                message["content"] = "\n".join(filter(None, (message["content"], written)))
                count += len(calls)


def _restyle_calls(messages: list[Json], style: CallStyle) -> None:
    for turn in messages:
        if "tool_calls" in turn:
            turn["content"] = turn["content"] or style.no_content
            if style.arguments_as_text:
                for call in turn["tool_calls"]:
                    call["function"]["arguments"] = to_json(call["function"]["arguments"])


def _with_one_system_message(messages: list[Json], takes_system: bool) -> list[Json]:
    """The leading ones are joined, and any later one speaks as the user.

    But one in a tool loop joins the result before it: templates take a user's turn for the end of
    the loop and drop its reasoning, which also costs the cached prefix.
    """
    count = next((at for at, m in enumerate(messages) if m["role"] != "system"), len(messages))
    rest: list[Json] = []
    for message in messages[count:]:
        if message["role"] != "system":
            rest.append(message)
        elif rest[-1]["role"] == "tool":
            rest[-1]["content"] = _joined(rest[-1]["content"], write_note(message["content"]))
        else:
            rest.append(message | {"role": "user"})
    rules = _joined(*(message["content"] for message in messages[:count]))
    first = {"role": "system" if takes_system else "user", "content": rules}
    return [first, *rest] if count else rest


def _with_one_call_a_turn(messages: list[Json]) -> list[Json]:
    rewritten: list[Json] = []
    rest = iter(messages)
    for message in rest:
        if "tool_calls" not in message:
            rewritten.append(message)
        for number, call in enumerate(message.get("tool_calls", ())):
            turn = {"role": "assistant", "content": ""} if number else message
            rewritten += [turn | {"tool_calls": [call]}, next(rest)]
    return rewritten


def _with_results_as_text(messages: list[Json]) -> list[Json]:
    rewritten: list[Json] = []
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        if are_results:
            results = (write_result(result["name"], result["content"]) for result in run)
            rewritten.append({"role": "user", "content": _joined(*results)})
        else:
            rewritten += run
    return rewritten


def _alternating(messages: list[Json]) -> list[Json]:
    """Only a run's last message can have calls, since results follow those."""
    rewritten: list[Json] = []
    spoken = (m for m in messages if m["role"] != "assistant" or m["content"] or "tool_calls" in m)
    for role, group in groupby(spoken, lambda message: message["role"]):
        run = list(group)
        if role == "tool":
            rewritten += run
        else:
            rewritten.append(run[-1] | {"content": _joined(*(m["content"] for m in run))})
    return rewritten or messages


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
