"""A vLLM platform plugin for a front end whose engine is elsewhere. It runs no model."""

from vllm.platforms.interface import Platform, PlatformEnum


def register():
    return "no_device.NoDevice"


class NoDevice(Platform):
    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu"

    @classmethod
    def import_kernels(cls):
        """The default would load kernels that need AVX-512."""
