import argparse
from pathlib import Path

import pytest

from gateway.errors import StartupError
from gateway.settings.store import (
    URL_VARIABLE,
    StoreSettings,
    add_store_arguments,
    read_store_settings,
)

URL = "postgresql://me:s%40same@localhost/callgate"


def read(*flags):
    parser = argparse.ArgumentParser()
    add_store_arguments(parser)
    return read_store_settings(parser.parse_args(flags))


def test_the_flags(monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", "/state")
    assert read() == StoreSettings(Path("/state/callgate"), 30, 1024)
    monkeypatch.delenv("XDG_STATE_HOME")
    assert read().folder == Path.home() / ".local/state/callgate"
    flags = ["--store-dir", "/data", "--store-retention-days", "0.5", "--store-max-mib", "8"]
    assert read(*flags) == StoreSettings(Path("/data"), 0.5, 8)
    assert read("--no-store") is None
    with pytest.raises(SystemExit):
        read("--store-retention-days", "0")
    assert "not above zero" in capsys.readouterr().err


def test_the_url_comes_from_the_flag_or_else_the_environment(monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, f"{URL}\n")
    assert (read().url, read("--store-url", "postgres:///a").url) == (URL, "postgres:///a")
    assert ("same" in repr(read()), read("--no-store")) == (False, None)
    with pytest.raises(StartupError, match="--store-dir contradicts"):
        read("--store-dir", "/data")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mysql://me:sesame@localhost/a",
        "host=localhost password=sesame",
        *(f"postgresql://me:open{mark}sesame@localhost/a" for mark in "@/?#["),
    ],
)
def test_a_url_that_could_be_misread_is_refused_without_its_password(url):
    with pytest.raises(StartupError, match="needs a URL such as") as refusal:
        read("--store-url", url)
    assert "sesame" not in str(refusal.value)
