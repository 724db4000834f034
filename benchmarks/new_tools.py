"""The time from sending a new set of tools to the engine's getting the request.

    python -m benchmarks.new_tools FOLDER

FOLDER has JSON files with MCP's answer to `tools/list`. The engine's process is scripted. Each
round changes every schema, so that nothing is cached.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import httpx

from benchmarks.front_end import COMMANDS, start
from tests.serving import CHAT
from tests.support import tool, user

# Shows no schema, so that there is next to nothing to tokenize, but spells them all the same.
TEMPLATE = (
    "{% set listing = tools | tojson %}{% if tools %}{{ tools[0].function.description }}{% endif %}"
    "{% for message in messages %}{{ message.content }}{% endfor %}"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--level", default="repair")
    args = parser.parse_args()
    files = sorted(args.folder.glob("*.json"))
    listed = [entry for file in files for entry in json.loads(file.read_bytes())["tools"]]
    flags = ["--tool-call-parser", "hermes", "--chat-template", TEMPLATE]
    command = [*COMMANDS["callgate"], *flags, "--tool-strict-level", args.level]
    with start(command) as server, httpx.Client(base_url=server.url, timeout=120) as client:
        server.play("")
        client.post(CHAT, json={"messages": [user("Hi")], "tools": [tool("warm", {})]})
        times = []
        for round in range(args.rounds):
            tools = [
                tool(
                    f"{entry['name']}_{number}",
                    {**entry["inputSchema"], "$comment": str(round)},
                    description=entry.get("description", ""),
                )
                for number, entry in enumerate(listed)
            ]
            request = client.build_request(
                "POST", CHAT, json={"messages": [user("Hi")], "tools": tools}
            )
            sent = time.perf_counter()
            client.send(request).raise_for_status()
            times.append(1000 * (server.core.last_arrival - sent))
        tags = {r.sampling_params.structured_outputs.structural_tag for r in server.core.requests}
    print(f"{len(listed)} tools: {statistics.median(times):.0f} ms, at most {max(times):.0f}")
    print(f"Distinct grammars: {len(tags)}, of {max(map(len, tags)):,} characters")


if __name__ == "__main__":
    main()
