"""The real server on a scripted engine, with capped memory, for the checks of load and input."""

import argparse
import re
import resource
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from unittest.mock import patch

import psutil
from prometheus_client import Gauge
from transformers import AutoTokenizer

from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.prompt import token_cache
from gateway.server.run import serve
from gateway.settings import add_serve_arguments, read_settings
from tests.processes import SERVING, running
from tests.scripted_engine import Job, ScriptedEngine
from tests.support import GRANITE, hermes

MEMORY_CAP_BYTES = 6 * 2**30
SEQUENCES = "scripted_sequences_running"
_CONTEXT = 131_072


def text_for(number: int) -> str:
    return " ".join(f"{word} {number + place}" for place, word in enumerate(["ebb", "flöd", "潮"]))


def arguments_for(number: int) -> dict[str, str]:
    return {"city": f"Town {number}", "unit": "c"}


@contextmanager
def scripted_server(
    seconds_per_token: float, max_tokens: int = _CONTEXT
) -> Iterator[tuple[psutil.Process, str]]:
    """It answers "Question N" with that number's text and call, and anything else without end."""
    command = [sys.executable, "-m", "benchmarks.scripted_server"]
    command += [str(seconds_per_token), str(max_tokens)]
    with tempfile.TemporaryDirectory() as folder, running(command, Path(folder)) as server:
        yield server.process, server.wait_for(SERVING)[1]
        if "Traceback" in (log := server.log.read_text()):
            sys.exit(log[log.index("Traceback") :][:5000])


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    # Full within seconds, so that any later growth is a leak. `growth` fills the real one.
    patch.object(token_cache, "CACHED_BYTES", 2**20).start()
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)

    def script(job: Job) -> Iterable[int]:
        question = re.search(r"Question (\d+)", tokenizer.decode(job.prompt[-20:]))
        if question is None:
            return repeat(100)
        number = int(question[1])
        return tokenizer.encode(text_for(number) + hermes("get_weather", arguments_for(number)))

    source, info = TokenizerSource(GRANITE), ModelInfo(_CONTEXT, max_output_tokens=int(sys.argv[2]))
    engine = ScriptedEngine(source, info, tokenizer.eos_token_id, script, float(sys.argv[1]))
    Gauge(SEQUENCES, "What the engine has not let go of.").set_function(lambda: engine.running)
    parser = argparse.ArgumentParser()
    add_serve_arguments(parser)
    flags = ["--port", "0", "--served-model-name", "m"]
    serve(read_settings(parser.parse_args(flags)), lambda: engine)


if __name__ == "__main__":
    main()
