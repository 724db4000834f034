"""Programs on the newest vLLM, whose GPU runner works on a CPU under Triton's interpreter."""

import json
import os
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tests.processes import PRIVATE, START_SECONDS, running

ROOT = Path(__file__).parents[2]
FLAGS = "--enforce-eager --max-model-len 1024 --max-num-seqs 8 --async-scheduling"


def on_newest(command, folder, *, interpreted=True, ranks=1):
    assert (ROOT / ".venv-newest/vllm").exists(), "Run: make .venv-newest/installed"
    path = [ROOT, *[ROOT / "tests/newest/interpreter"] * interpreted, ROOT / ".venv-newest"]
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "SPY_LOG": str(folder / "spy.jsonl"),
        "TRITON_INTERPRET": "1",
        # vLLM then keeps Triton though it finds no driver, and some models need it to be imported.
        "CUDA_VISIBLE_DEVICES": "",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        # A lone worker then shares the scheduler's process, as on a GPU.
        "VLLM_ENABLE_V1_MULTIPROCESSING": str(int(ranks > 1)),
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    }
    return running(command, folder, **PRIVATE, **environment)


def result_of(module, arguments, folder, **options):
    command = [sys.executable, "-m", f"tests.newest.{module}", folder / "result.json", *arguments]
    with on_newest(command, folder, **options) as started:
        assert started.process.wait(START_SECONDS) == 0, started.log.read_text()[-6000:]
    return json.loads((folder / "result.json").read_text())


@dataclass
class Traffic:
    description: str
    # By the request's name: its tokens with their log probabilities, and its steps.
    outputs: dict[str, list]
    steps: dict[str, list[dict]]
    # For each step of a request with a grammar, whether each position that gave a token had a mask.
    masks: list[list[bool]]

    def assert_drafts_change_nothing(self, rounding=0.01):
        for name, output in self.outputs.items():
            undrafted = self.outputs[f"undrafted.{name.split('.')[1]}"]
            assert [token for token, _ in output] == [token for token, _ in undrafted], name
            gaps = (abs(one[1] - other[1]) for one, other in zip(output, undrafted, strict=True))
            assert max(gaps) < rounding, name
        assert all(map(all, self.masks))
        assert max(map(len, self.masks)) > 2


def traffic(flags, folder, spy_folder=None, **options):
    result = result_of("traffic", [*flags, "--tool-call-parser", "hermes"], folder, **options)
    description, steps, masks = result.pop("description"), defaultdict(list), []
    for note in map(json.loads, ((spy_folder or folder) / "spy.jsonl").read_text().splitlines()):
        if "masked" in note:
            masks.append(note["masked"])
        else:
            steps[note["request"]].append(note)
    outputs = {f"{phase}.{name}": one for phase in result for name, one in result[phase].items()}
    return Traffic(description, outputs, steps, masks)
