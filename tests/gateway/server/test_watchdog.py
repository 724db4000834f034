import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support import wait_until

GATEWAY = """
import multiprocessing, signal, time
from gateway.server.watchdog import children_tied_to_us

# The engine inherits this, as if it were stuck.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
engine = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
engine.start()
with children_tied_to_us():
    print(engine.pid, flush=True)
    input()
print("untied", flush=True)
input()
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("tied", [True, False])
def test_a_killed_gateway_takes_its_engine_along_only_while_they_are_tied(tied):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", GATEWAY], **pipes) as gateway:
        engine = psutil.Process(int(gateway.stdout.readline()))
        (watchdog,) = (c for c in psutil.Process(gateway.pid).children() if c.name() == "sh")
        if not tied:
            print(file=gateway.stdin, flush=True)
            gateway.stdout.readline()
        gateway.kill()
    wait_until(lambda: not is_alive(watchdog))
    if not tied:
        assert is_alive(engine)
        engine.kill()
    wait_until(lambda: not is_alive(engine))
