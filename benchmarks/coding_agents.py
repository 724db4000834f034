"""Real Claude Code and Codex on a scripted text model: a picture, an overflow, and on they go.

    python -m benchmarks.coding_agents --claude PATH --codex PATH

The model reads a picture, then several long files a turn, and finishes only once it is shown a
summary. Claude Code is not told the context's length, and learns of it from the refusal. Codex has
to be told, and here overflows it in the very request for a summary. Each then reads the picture on
a model that takes images.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

import uvicorn
from transformers import AutoTokenizer

from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.images.decoding import decode
from gateway.policy import Policy
from gateway.prompt.wording import left_out
from gateway.server.app import create_app
from gateway.server.run import load_pipeline
from gateway.settings import Settings
from parsers.markers import shared_length
from tests.gateway.histories import PICTURE
from tests.pictures import file_of
from tests.scripted_engine import Job, ScriptedEngine
from tests.serving import in_thread
from tests.support import GRANITE, SMOL_VLM, hermes, metric

CONTEXT = 32_768
FILES, FILES_A_TURN = 20, 3
SUMMARY, FINISHED = "The tide tables were read.", "All done."
TOKENIZER = AutoTokenizer.from_pretrained(GRANITE)


def reading(picture: Path, is_claude: bool) -> str:
    name, key = ("Read", "file_path") if is_claude else ("view_image", "path")
    return hermes(name, {key: str(picture)})


@dataclass
class Model:
    folder: Path
    prompts: list[list[int]] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def __call__(self, job: Job) -> list[int]:
        step, output = self.turn(TOKENIZER.decode(job.prompt))
        if step != "aside":
            self.prompts.append(job.prompt)
            self.steps.append(step)
        return list(TOKENIZER.encode(output))

    def turn(self, prompt: str) -> tuple[str, str]:
        is_claude, newest = '"name": "Read"' in prompt, prompt[-9000:]
        if SUMMARY in prompt:
            return "finished", FINISHED
        if "<summary>" in newest or "CHECKPOINT COMPACTION" in newest:
            return "summary", f"<summary>{SUMMARY}</summary>"
        if "<tools>" not in prompt:
            return "aside", "OK."
        if "Say hello" in prompt:
            return "hello", "Hello."
        if left_out("image") not in prompt:
            return "picture", reading(self.folder / "chart.png", is_claude)
        first = FILES_A_TURN * self.steps.count("files")
        tables = [self.folder / f"{(first + n) % FILES}.txt" for n in range(FILES_A_TURN)]
        calls = (
            hermes("Read", {"file_path": str(table)})
            if is_claude
            else hermes("exec_command", {"cmd": f"cat {table}"})
            for table in tables
        )
        return "files", "\n".join(calls)


@contextmanager
def workplace() -> Iterator[tuple[Model, str]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        model, random = Model(Path(name)), Random(0)
        (model.folder / "chart.png").write_bytes(b64decode(PICTURE))
        for number in range(FILES):
            lines = (f"high water at {random.random():.6f} m\n" for _ in range(335))
            (model.folder / f"{number}.txt").write_text("".join(lines))
        source, settings = TokenizerSource(GRANITE), Settings(("local",), Policy())
        engine = ScriptedEngine(source, ModelInfo(CONTEXT), TOKENIZER.eos_token_id, model)
        app = create_app(load_pipeline(settings, engine), settings)
        with in_thread(uvicorn.Config(app, log_level="warning")) as port:
            yield model, f"http://127.0.0.1:{port}"


def shows_picture(agent: Callable[[str, Path, str], str]) -> bool:
    """Whether a model that sees gets the picture that it has asked the agent for."""
    tokenizer, sizes = AutoTokenizer.from_pretrained(SMOL_VLM), []

    def script(job: Job) -> list[int]:
        sizes.extend(decode(picture).size for picture in job.sampling.images)
        is_claude = '"name": "Read"' in tokenizer.decode(job.prompt)
        return list(tokenizer.encode(FINISHED if sizes else reading(picture, is_claude)))

    info, settings = (
        ModelInfo(CONTEXT, max_images=9),
        Settings(("local",), Policy(), format_name="hermes"),
    )
    engine = ScriptedEngine(TokenizerSource(SMOL_VLM), info, tokenizer.eos_token_id, script)
    app = create_app(load_pipeline(settings, engine), settings)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name,
        in_thread(uvicorn.Config(app, log_level="warning")) as port,
    ):
        (picture := Path(name, "chart.png")).write_bytes(file_of("red", (320, 200)))
        agent(f"http://127.0.0.1:{port}", Path(name), "Read the chart.")
    print(f"On a model that sees, the engine got images of the sizes {sizes}.")
    return (320, 200) in sizes


def run(command: list[str], folder: Path, **variables: str) -> str:
    """In a home of its own, so that it has no settings or keys but these."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    done = subprocess.run(
        command, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=300
    )
    return done.stdout + done.stderr


def claude(program: str, url: str, folder: Path, prompt: str) -> str:
    return run(
        [program, "-p", prompt, "--max-turns", str(FILES)],
        folder,
        ANTHROPIC_BASE_URL=url,
        ANTHROPIC_API_KEY="unused",
        ANTHROPIC_MODEL="local",
        ANTHROPIC_DEFAULT_HAIKU_MODEL="local",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
    )


def codex(program: str, url: str, folder: Path, prompt: str) -> str:
    provider = f'{{name = "callgate", base_url = "{url}/v1", wire_api = "responses"}}'
    options = {
        "model": "local",
        "model_provider": "callgate",
        "model_context_window": CONTEXT,
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "features.plugins": False,
    }
    lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
    (folder / ".codex").mkdir(exist_ok=True)
    (folder / ".codex/config.toml").write_text(
        "\n".join([*lines, f"model_providers.callgate = {provider}"])
    )
    return run([program, "exec", "--skip-git-repo-check", prompt], folder)


def report(name: str, model: Model, url: str, output: str) -> bool:
    refused = metric(url, "callgate_requests_total", status="client_error")
    print(f"{name}: {', '.join(model.steps)}. Requests refused: {refused:g}")
    went_on = FINISHED in output and model.steps.count("picture") == 1 and refused > 0
    if not went_on:
        print(output[-3000:])
    return went_on


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claude", metavar="PATH")
    parser.add_argument("--codex", metavar="PATH")
    args, passed = parser.parse_args(), []
    if args.claude:
        with workplace() as (model, url):
            output = claude(args.claude, url, model.folder, "Read the chart and the tables.")
            passed.append(report("Claude Code", model, url, output))
            claude(args.claude, url, model.folder, "Say hello.")
            first, second = model.prompts[0], model.prompts[-1]
            print(f"Two conversations share {shared_length(first, second)} of {len(first)} tokens.")
        passed.append(shows_picture(partial(claude, args.claude)))
    if args.codex:
        with workplace() as (model, url):
            output = codex(args.codex, url, model.folder, "Read the chart and the tables.")
            passed.append(report("Codex", model, url, output))
        passed.append(shows_picture(partial(codex, args.codex)))
    sys.exit(0 if passed and all(passed) else "The check failed.")


if __name__ == "__main__":
    main()
