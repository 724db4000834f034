"""vLLM turns Triton off on a CPU unless it has a backend for one. The interpreter needs none."""

from types import SimpleNamespace

from triton.backends import backends


class Driver:
    @staticmethod
    def is_active():
        return True

    def get_current_target(self):
        return SimpleNamespace(backend="cpu")


backends["cpu"] = SimpleNamespace(driver=Driver)
