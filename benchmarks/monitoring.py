"""Check deploy/ with the real tools: helm, promtool, and Prometheus on a gateway that drafts.

    .venv-test/bin/python -m benchmarks.monitoring

`helm`, `promtool` and `prometheus` must be on the PATH.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx

from tests.processes import SERVING, callgate, running
from tests.serving import CHAT, free_port
from tests.support import user, weather_tool

ROOT = Path(__file__).parents[1]
MONITORING = ROOT / "deploy/helm/monitoring"
TRAFFIC_SECONDS = 20
STATIC_CHECKS = [
    "promtool test rules tests/deploy/alerts_test.yaml",
    "helm lint --strict deploy/helm",
    "helm lint --strict deploy/helm --set upstream=http://vllm:8000,replicas=2,store=false"
    " --set monitoring.prometheus=true,monitoring.grafana=true",
]


def dashboard_queries() -> Iterator[tuple[str, str]]:
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"].replace("$model", ".*").replace("$__rate_interval", "1m")
            yield f"{panel['title']}, {target['legendFormat']}", query


def prometheus_command(folder: Path, gateway: str, port: int) -> list[str]:
    """With the compose file's configuration, but for the target and the pace."""
    config = (ROOT / "deploy/compose/prometheus.yaml").read_text()
    config = config.replace("callgate:8000", gateway.removeprefix("http://")).replace("15s", "1s")
    (folder / "prometheus.yaml").write_text(config)
    shutil.copy(MONITORING / "alerts.yaml", folder)
    return [
        "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]


def main() -> None:
    for check in STATIC_CHECKS:
        subprocess.run(check.split(), cwd=ROOT, check=True)
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        flags = "--enforce-eager --max-model-len 2048 --dtype float32"
        url = stack.enter_context(callgate(flags, folder / "gateway")).wait_for(SERVING)[1]
        command = prometheus_command(folder, url, port)
        stack.enter_context(running(command, folder)).wait_for("Server is ready")

        request = {"messages": [user("What is the weather in Oslo?")], "tools": [weather_tool()]}
        httpx.post(url + CHAT, json=request, timeout=120).raise_for_status()
        deadline = time.monotonic() + TRAFFIC_SECONDS
        while time.monotonic() < deadline:
            httpx.post(url + CHAT, json=request, timeout=120).raise_for_status()

        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1"))
        faults = []
        for name, query in dashboard_queries():
            series = api.get("query", params={"query": query}).raise_for_status().json()["data"]
            values = [float(one["value"][1]) for one in series["result"]]
            print(f"{name}: {', '.join(f'{value:.3g}' for value in values)}")
            if not values or not all(map(math.isfinite, values)):
                faults.append(name)
        for rule in api.get("rules").json()["data"]["groups"][0]["rules"]:
            print(f"{rule['name']}: {rule['health']} {rule.get('state', '')}")
            if rule["health"] != "ok" or rule.get("state") == "firing":
                faults.append(rule["name"])
    sys.exit(f"No data, or a faulty rule: {faults}" if faults else 0)


if __name__ == "__main__":
    main()
