import ctypes
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from grammars.confinement import MAX_BYTES, Overrun, WouldWait, confined, without_waiting
from grammars.schema.checked import parameters_schema
from parsers.shapes import ANYTHING
from tests.support import wait_until


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_results_and_exceptions_come_back():
    assert confined(divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        confined(divmod, 7, 0)


@pytest.mark.parametrize(
    "job",
    [(re.match, "(a+)+$", "a" * 99 + "b"), (bytes, 2 * MAX_BYTES), (ctypes.string_at, 1)],
    ids=["time", "memory", "crash"],
)
def test_a_job_that_goes_too_far_ends_only_its_worker(job):
    worker = psutil.Process(confined(os.getpid))
    with pytest.raises(Overrun):
        confined(*job)
    wait_until(lambda: is_gone(worker))
    assert confined(abs, -1) == 1


def test_a_worker_and_a_nursery_that_were_killed_are_replaced():
    processes = [psutil.Process(confined(ask)) for ask in (os.getpid, os.getppid)]
    for process in processes:
        process.kill()
    wait_until(lambda: all(map(is_gone, processes)))
    assert confined(abs, -1) == 1


def test_no_process_outlives_one_that_is_killed():
    script = (
        "import os; from grammars.confinement import confined;"
        "print(confined(os.getpid), confined(os.getppid), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as owner:
        processes = [psutil.Process(int(pid)) for pid in owner.stdout.readline().split()]
        owner.send_signal(signal.SIGKILL)
    assert len(processes) == 2
    wait_until(lambda: all(map(is_gone, processes)))


def test_the_usual_schema_needs_no_worker():
    usual = {"properties": {"pattern": {"type": "string"}, "n": {"type": "integer", "maximum": 3}}}
    with without_waiting():
        assert parameters_schema(usual).violations('{"n": 4}')[0].keyword == "maximum"
        with pytest.raises(WouldWait):
            parameters_schema({"properties": {"a": {"pattern": "never seen before"}}})


def test_a_shape_comes_back_whole_however_deep():
    chain = {str(n): {"properties": {"a": {"$ref": f"#/$defs/{n + 1}"}}} for n in range(500)}
    schema = parameters_schema({"$ref": "#/$defs/0", "$defs": {**chain, "500": {"items": {}}}})
    shape = schema.normalised.shape
    for _ in range(500):
        shape = shape.member("a")
    assert shape is not ANYTHING
    assert shape.item(0) is ANYTHING
