"""A tool loop on the Responses API. The server keeps the history, so each turn sends only news.

Start `callgate serve`, then: pip install openai && python examples/responses_loop.py
"""

import json
import os

from openai import OpenAI
from tool_loop import MAX_TURNS, TOOLS, get_weather


def main() -> None:
    url = os.environ.get("CALLGATE_URL", "http://127.0.0.1:8000/v1")
    client = OpenAI(base_url=url, api_key="unused")
    settings = {
        "model": client.models.list().data[0].id,
        "tools": [{"type": "function", **tool["function"]} for tool in TOOLS],
        "temperature": 0,
    }
    news = [{"role": "user", "content": "What is the weather in Oslo and in Lima, in celsius?"}]
    previous = None

    for _ in range(MAX_TURNS):
        with client.responses.stream(**settings, input=news, previous_response_id=previous) as run:
            response = run.get_final_response()
        previous, news = response.id, []
        for call in (item for item in response.output if item.type == "function_call"):
            result = json.dumps(get_weather(**json.loads(call.arguments)))
            print(f"{call.name}({json.loads(call.arguments)}) -> {result}")
            news.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        if not news:
            print(response.output_text)
            return
    raise SystemExit(f"No answer after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
