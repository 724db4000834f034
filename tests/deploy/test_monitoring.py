import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.metrics import Metrics

MONITORING = Path(__file__).parents[2] / "deploy/helm/monitoring"
OUR_SERIES = re.compile(r"(?<![\w:])(callgate_\w+|vllm:tool_call\w+)(?:\{(.*?)\})?")


@pytest.mark.parametrize("file", ["alerts.yaml", "dashboard.json"])
def test_every_series_and_label_value_in_use_is_exported(file):
    metrics = Metrics("m")
    metrics.observe_duration("messages", 1)
    metrics.observe_first_token("messages", 1)
    families = text_string_to_metric_families(metrics.exposition().decode())
    samples = [sample for family in families for sample in family.samples]
    exported = {(s.name, *label) for s in samples for label in s.labels.items()}

    used = set()
    for name, selector in OUR_SERIES.findall((MONITORING / file).read_text().replace('\\"', '"')):
        used.add((name, "model_name", "m"))
        for label, values in re.findall(r'(\w+)=~?"([\w|]+)"', selector):
            used |= {(name, label, value) for value in values.split("|")}
    assert ("vllm:tool_call_parser_invocations_total", "outcome", "no_tool_call") in used
    assert used <= exported
