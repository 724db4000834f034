"""Rewriting messages so that a template shows all that they hold."""

from dataclasses import dataclass
from itertools import groupby

from gateway.prompt.probe import CallStyle, Habits
from gateway.prompt.template import Json
from parsers.description import Format, Thinking
from parsers.events import Call
from parsers.writer import to_json, write_calls, write_result


@dataclass(frozen=True)
class Adapter:
    habits: Habits
    format: Format
    thinking: Thinking

    def adapt(self, messages: list[Json]) -> list[Json]:
        habits = self.habits
        self._place_reasoning(messages)
        if not habits.takes_more_system:
            messages = _with_one_system_message(messages, habits.takes_system)
        if habits.call_style is None:
            self._write_calls_as_text(messages)
        else:
            if not habits.takes_parallel_calls:
                messages = _with_one_call_a_turn(messages)
            for message in messages:
                if "tool_calls" in message:
                    self._restyle(message, habits.call_style)
        if not habits.shows_results:
            messages = _with_results_as_text(messages)
        return messages if habits.takes_repeated_roles else _alternating(messages)

    def _place_reasoning(self, messages: list[Json]) -> None:
        """A template that has a field for reasoning decides itself how much of it to replay."""
        is_current = True
        for message in reversed(messages):
            is_current &= message["role"] != "user"
            if (reasoning := message.pop("reasoning", None)) is None:
                continue
            if self.habits.reasoning_key:
                message[self.habits.reasoning_key] = reasoning
            elif is_current and self.thinking.spellings:
                marks = self.thinking.spellings[0]
                message["content"] = marks.open + reasoning + marks.close + message["content"]

    def _restyle(self, turn: Json, style: CallStyle) -> None:
        if not self.habits.takes_text_beside_calls:
            remark, turn["content"] = turn["content"], ""
            if remark and (key := self.habits.reasoning_key):
                turn[key] = _joined(turn.get(key, ""), remark)
        turn["content"] = turn["content"] or style.no_content
        if style.arguments_as_text:
            for call in turn["tool_calls"]:
                call["function"]["arguments"] = to_json(call["function"]["arguments"])

    def _write_calls_as_text(self, messages: list[Json]) -> None:
        count = 0
        for message in messages:
            if functions := [call["function"] for call in message.pop("tool_calls", ())]:
                calls = [Call(f["name"], to_json(f["arguments"])) for f in functions]
                written = write_calls(self.format.spellings[0], calls, count)
                message["content"] = "\n".join(filter(None, (message["content"], written)))
                count += len(calls)


def _with_one_system_message(messages: list[Json], takes_system: bool) -> list[Json]:
    """The leading ones are joined, and any later one speaks as the user."""
    count = next((at for at, m in enumerate(messages) if m["role"] != "system"), len(messages))
    rest = [{**m, "role": "user"} if m["role"] == "system" else m for m in messages[count:]]
    rules = _joined(*(message["content"] for message in messages[:count]))
    return [{"role": "system" if takes_system else "user", "content": rules}] * bool(count) + rest


def _with_one_call_a_turn(messages: list[Json]) -> list[Json]:
    rewritten: list[Json] = []
    waiting: dict[str, Json] = {}
    for message in messages:
        if message["role"] == "tool" and (call := waiting.pop(message["tool_call_id"], None)):
            rewritten.append({"role": "assistant", "content": "", "tool_calls": [call]})
        elif calls := message.get("tool_calls"):
            waiting = {call["id"]: call for call in calls[1:]}
            message = {**message, "tool_calls": calls[:1]}
        rewritten.append(message)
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
    rewritten: list[Json] = []
    for _, group in groupby(
        messages, lambda m: id(m) if m["role"] == "tool" or "tool_calls" in m else m["role"]
    ):
        run = list(group)
        texts = (message["content"] for message in run)
        rewritten.append(run[0] if len(run) == 1 else {**run[0], "content": _joined(*texts)})
    return rewritten


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
