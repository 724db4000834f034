"""The flags that govern stored responses."""

import argparse
from dataclasses import dataclass


@dataclass(frozen=True)
class StoreSettings:
    pass


def add_store_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-store", action="store_true", help="never write a response to disk")


def read_store_settings(args: argparse.Namespace) -> StoreSettings | None:
    return None if args.no_store else StoreSettings()
