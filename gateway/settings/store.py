"""The flags that govern stored responses."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from gateway.settings.flag_types import positive_number


@dataclass(frozen=True)
class StoreSettings:
    folder: Path
    retention_days: float = 30
    max_mib: float = 1024


def add_store_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--no-store", action="store_true", help="never write a response to disk")
    flag(
        "--store-dir",
        type=Path,
        metavar="FOLDER",
        help="where responses are stored (default: callgate in $XDG_STATE_HOME or ~/.local/state)",
    )
    flag(
        "--store-retention-days",
        type=positive_number,
        default=StoreSettings.retention_days,
        metavar="DAYS",
        help="how long a conversation is kept after its last response (default: %(default)s)",
    )
    flag(
        "--store-max-mib",
        type=positive_number,
        default=StoreSettings.max_mib,
        metavar="MIB",
        help="beyond this size the stalest conversations are dropped (default: %(default)s)",
    )


def read_store_settings(args: argparse.Namespace) -> StoreSettings | None:
    if args.no_store:
        return None
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    folder = os.path.expanduser(args.store_dir or state / "callgate")
    return StoreSettings(Path(folder), args.store_retention_days, args.store_max_mib)
