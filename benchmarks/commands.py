"""Whether published `vllm serve` commands get past our parser, with their parser names resolved.

    python -m benchmarks.commands FILE

FILE has JSON Lines with each command's `args`. Those that the installed vLLM's own parser refuses
are left out. No model is loaded, so a name counts as resolved if we or vLLM have it, or if the
command brings a plugin.
"""

import argparse
import io
import json
import os
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path

from vllm.entrypoints.launchers.cli_args import make_arg_parser
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser

from gateway.cli.serve import parse_serve_arguments
from gateway.errors import StartupError
from gateway.settings import read_settings
from parsers.formats import FORMATS
from parsers.thinking import THINKING


def refusal(parse: Callable[[list[str]], object], arguments: list[str]) -> str:
    with redirect_stderr(io.StringIO()) as errors:
        try:
            parse(arguments)
        except SystemExit:
            return errors.getvalue().strip().splitlines()[-1]
        except (StartupError, ValueError) as error:
            return str(error)
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    lines = parser.parse_args().file.read_text().splitlines()
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    theirs, counts = make_arg_parser(FlexibleArgumentParser()), Counter[str]()

    def ours(arguments: list[str]) -> None:
        args = parse_serve_arguments([*arguments, "--no-store"])[1]
        read_settings(args)
        for name, own, vllms, plugin in (
            (args.tool_call_parser, FORMATS, ToolParserManager, args.tool_parser_plugin),
            (args.reasoning_parser, THINKING, ReasoningParserManager, args.reasoning_parser_plugin),
        ):
            if name and name not in own:
                if not plugin and name not in vllms.list_registered():
                    raise StartupError(f"There is no parser named {name}.")
                print(f"{name} is read by {plugin or 'vLLM'}")

    for command in map(json.loads, lines):
        if refusal(theirs.parse_args, command["args"]):
            counts["that vLLM refuses"] += 1
        elif reason := refusal(ours, command["args"]):
            counts["that only callgate refuses"] += 1
            print(f"{command['args'][0]}: {reason}")
        else:
            counts["accepted"] += 1
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()), "of", len(lines))


if __name__ == "__main__":
    main()
