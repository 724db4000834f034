"""A tool loop on the Messages API, run by the Anthropic SDK's tool runner.

Start `callgate serve`, then: pip install anthropic && python examples/messages_loop.py
"""

import os
from typing import Literal

from anthropic import Anthropic, beta_tool


@beta_tool
def get_weather(city: str, unit: Literal["c", "f"]) -> str:
    """Get the current weather in a city."""
    celsius = {"Oslo": 3, "Lima": 24}.get(city, 15)
    result = f"{celsius} °C" if unit == "c" else f"{celsius * 9 / 5 + 32} °F"
    print(f"get_weather({city!r}, {unit!r}) -> {result}")
    return f"{city}: {result}"


def main() -> None:
    url = os.environ.get("CALLGATE_URL", "http://127.0.0.1:8000/v1")
    # This SDK adds /v1 itself.
    client = Anthropic(base_url=url.removesuffix("/v1"), api_key="unused")
    question = "What is the weather in Oslo and in Lima, in celsius?"
    runner = client.beta.messages.tool_runner(
        model=client.models.list().data[0].id,
        max_tokens=256,
        messages=[{"role": "user", "content": question}],
        tools=[get_weather],
        max_iterations=5,
        extra_body={"temperature": 0},
    )
    print(runner.until_done().content[-1].text)


if __name__ == "__main__":
    main()
