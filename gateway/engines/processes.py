"""The processes that an embedded engine has started."""

import multiprocessing

import psutil


def engine_processes() -> list[psutil.Process]:
    """Ask once the engine is up: its workers outlive a parent that is killed."""
    children = [psutil.Process(child.pid) for child in multiprocessing.active_children()]
    return [process for child in children for process in (child, *child.children(recursive=True))]
