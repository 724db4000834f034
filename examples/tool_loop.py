"""A whole tool loop through the OpenAI SDK.

Start `callgate serve`, then: pip install openai && python examples/tool_loop.py
"""

import json
import os

from openai import OpenAI

MAX_TURNS = 5
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": "Get the current weather in a city.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string"},
                    "unit": {"type": "string", "enum": ["c", "f"]},
                },
                "required": ["city", "unit"],
            },
        },
    }
]


def get_weather(city: str, unit: str) -> dict[str, object]:
    """Made-up weather. A real tool would ask a service here."""
    celsius = {"Oslo": 3, "Lima": 24}.get(city, 15)
    degrees = celsius if unit == "c" else celsius * 9 / 5 + 32
    return {"city": city, "temperature": degrees, "unit": unit}


def main() -> None:
    url = os.environ.get("CALLGATE_URL", "http://127.0.0.1:8000/v1")
    client = OpenAI(base_url=url, api_key="unused")
    model = client.models.list().data[0].id
    messages = [{"role": "user", "content": "What is the weather in Oslo and in Lima, in celsius?"}]

    for _ in range(MAX_TURNS):
        reply = client.chat.completions.create(
            model=model, messages=messages, tools=TOOLS, temperature=0
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            print(message.content)
            return
        messages.append(message)
        for call in message.tool_calls:
            result = json.dumps(get_weather(**json.loads(call.function.arguments)))
            print(f"{call.function.name}({call.function.arguments}) -> {result}")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise SystemExit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
