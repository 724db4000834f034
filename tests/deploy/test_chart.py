import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from gateway.settings.store import URL_VARIABLE

CHART = Path(__file__).parents[2] / "deploy/helm"

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on the PATH")


def render(values):
    command = ["helm", "template", CHART, "-s", "templates/statefulset.yaml", "--set", values]
    return subprocess.run(command, capture_output=True, text=True)


def container(values):
    return yaml.safe_load(render(values).stdout)["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("values", ["replicas=2", "replicas=2,stickyClients=true"])
def test_replicas_with_separate_stores_are_refused(values):
    refusal = render(values)
    assert (refusal.returncode, "Set storeUrl.secret" in refusal.stderr) == (1, True)


def test_replicas_share_a_store_whose_url_is_in_a_secret():
    values = "replicas=2,storeUrl.secret=db,storeUrl.key=uri,env[0].name=A,env[0].value=b"
    assert container(values)["env"] == [
        {"name": "A", "value": "b"},
        {"name": URL_VARIABLE, "valueFrom": {"secretKeyRef": {"name": "db", "key": "uri"}}},
    ]


def test_the_runtime_class_is_set_only_if_given():
    pods = (yaml.safe_load(render(values).stdout) for values in ("gpus=1", "runtimeClassName=nv"))
    assert [pod["spec"]["template"]["spec"].get("runtimeClassName") for pod in pods] == [None, "nv"]


@pytest.mark.parametrize(
    ("values", "scheme"),
    [("gpus=1", "HTTP"), ("tlsSecret=tls", "HTTPS"), ("args[0]=--ssl-certfile=/a", "HTTPS")],
)
def test_the_probes_follow_the_port_and_tls(values, scheme):
    own = container(f"port=9000,{values}")
    assert "--port=9000" in own["args"]
    assert own["ports"] == [{"name": "http", "containerPort": 9000}]
    probes = [own[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert {(probe["port"], probe["scheme"]) for probe in probes} == {("http", scheme)}
    assert any("certfile" in argument for argument in own["args"]) == (scheme == "HTTPS")


def test_a_port_that_the_probes_would_miss_is_refused():
    assert "Set port" in render("args[0]=--port=9000").stderr


def test_one_replica_or_no_store_needs_no_database():
    assert container("replicas=1")["env"] == []
    assert "--no-store" in container("replicas=2,store=false")["args"]
