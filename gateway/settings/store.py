"""The flags that govern stored responses."""

import argparse
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from gateway.errors import StartupError
from gateway.settings.flag_types import positive_number

URL_VARIABLE = "CALLGATE_STORE_URL"


@dataclass(frozen=True)
class StoreSettings:
    folder: Path
    retention_days: float = 30
    max_mib: float = 1024
    # Of a PostgreSQL database, which takes the folder's place. It may hold a password.
    url: str = field(default="", repr=False)

    @property
    def max_bytes(self) -> int:
        # The flag takes "inf", and the databases take 64 bits.
        return int(min(self.max_mib * 2**20, 2**62))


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
        "--store-url",
        metavar="URL",
        help=f"store them in PostgreSQL, which replicas can share (default: ${URL_VARIABLE})",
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
        help="beyond this size, the key that holds the most loses its stalest conversations "
        "(default: %(default)s)",
    )


def read_store_settings(args: argparse.Namespace) -> StoreSettings | None:
    if args.no_store:
        return None
    url = os.environ.get(URL_VARIABLE) if args.store_url is None else args.store_url
    # An empty one is most likely an unset variable, and would quietly give each replica its own.
    if url is not None:
        _check_url(url := url.strip())
        if args.store_dir:
            raise StartupError(f"--store-dir contradicts the URL in --store-url or {URL_VARIABLE}.")
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    folder = os.path.expanduser(args.store_dir or state / "callgate")
    return StoreSettings(Path(folder), args.store_retention_days, args.store_max_mib, url or "")


def _check_url(url: str) -> None:
    """No message quotes it. With a stray @, a part of the password would pass for the host."""
    try:
        parts = urlsplit(url)
        is_clear = url.count("@") == parts.netloc.count("@") <= 1
        if is_clear and url.startswith(("postgresql://", "postgres://")):
            return
    except ValueError:
        pass
    raise StartupError(
        f"--store-url or {URL_VARIABLE} needs a URL such as postgresql://USER:PASSWORD@HOST/NAME, "
        "with any of @ / ? # [ ] in its parts percent-encoded."
    )
