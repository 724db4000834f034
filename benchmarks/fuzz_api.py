"""Schemathesis on the server's own OpenAPI description: no request may get a 5xx.

make .venv-fuzz/installed && .venv-test/bin/python -m benchmarks.fuzz_api
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scripted_server import scripted_server

# The scripted engine follows no grammar, so its turns are cut before they could be invalid.
MAX_TOKENS = 4
SCHEMATHESIS = Path(__file__).parents[1] / ".venv-fuzz/bin/st"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", default="100", help="for each route")
    parser.add_argument("--phases", default="examples,coverage,fuzzing,stateful")
    args = parser.parse_args()
    with scripted_server(0, MAX_TOKENS) as (_, url), tempfile.TemporaryDirectory() as folder:
        command = [
            SCHEMATHESIS,
            "run",
            f"{url}/openapi.json",
            "--checks=not_a_server_error",
            f"--phases={args.phases}",
        ]
        command += [f"--max-examples={args.examples}", "--suppress-health-check=all"]
        status = subprocess.run(command, cwd=folder).returncode
    sys.exit(status)


if __name__ == "__main__":
    main()
