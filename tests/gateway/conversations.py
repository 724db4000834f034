"""Small chat templates, each with one habit of a real family's, and messages for them."""

import json

from gateway.request import Message, PastCall, Request, Tool
from tests.support import WEATHER_SCHEMA

WEATHER = Tool("get_weather", "Tells the weather.", WEATHER_SCHEMA)

LISTING = "{% if tools %}<tools>{{ tools | tojson }}</tools>{% endif %}"
JSON_CALL = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
HERMES_CALL = f"<tool_call>\n{JSON_CALL}\n</tool_call>"


def template(call=HERMES_CALL, text="{{ m.content or '' }}", *, check="", head=LISTING, end=""):
    """`m` is the message, `c` the call and `f` its function. `check` is when it refuses."""
    refusal = "{% if " + check + " %}{{ raise_exception('Refused') }}{% endif %}" if check else ""
    return (
        head
        + "{% for m in messages %}"
        + refusal
        + "({{ m.role }})"
        + text
        + "{% for c in m.tool_calls %}{% set f = c.function %}"
        + call
        + "{% endfor %}{% endfor %}(assistant)"
        + end
    )


def said(role, text, **more):
    return Message(role, text, **more)


def calling(*ids, text="", **more):
    """Each call's city is its id."""
    calls = tuple(PastCall(id, WEATHER.name, json.dumps({"city": id})) for id in ids)
    return Message("assistant", text, calls=calls, **more)


def result(id, text=None):
    return Message("tool", text or f"Rain in {id}.", call_id=id)


def request(*messages, tools=(WEATHER,)):
    return Request("chat_completions", messages, tools)


QUESTION = said("user", "Weather?")
