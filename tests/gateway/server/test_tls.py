import os
import ssl
import subprocess

import httpx
import pytest

from gateway.cli.health import is_healthy, server_flags
from gateway.errors import StartupError
from gateway.server.tls import server_context
from gateway.settings.http import Tls


@pytest.fixture
def identity(tmp_path):
    """Write a self-signed certificate for loopback, and its key."""

    def write(name):
        files = (str(tmp_path / f"{name}.crt"), str(tmp_path / f"{name}.key"))
        command = "openssl req -x509 -nodes -newkey ed25519 -addext subjectAltName=IP:127.0.0.1"
        output = ["-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1]]
        subprocess.run([*command.split(), *output], check=True, capture_output=True)
        return files

    return write


@pytest.mark.parametrize("has_tls", [False, True])
def test_the_images_health_check_follows_the_servers_flags(guarded, identity, tmp_path, has_tls):
    files = identity("server")
    gateway = guarded(tls=Tls(*files) if has_tls else None)
    (config := tmp_path / "serve.yaml").write_text(f"port: {gateway.port}")
    command = f"init -- callgate serve --host=0.0.0.0 org/model -tp 2 --config {config}".split()
    flags = server_flags([*command, "--ssl_certfile", files[0]] if has_tls else command)
    assert is_healthy(flags)
    gateway.engine.healthy = False
    assert not is_healthy(flags)


def connects(gateway, trusted, own=None):
    context = ssl.create_default_context(cafile=trusted)
    if own:
        context.load_cert_chain(*own)
    try:
        return httpx.get(f"https://127.0.0.1:{gateway.port}/v1/models", verify=context).is_success
    except httpx.TransportError:
        return False


@pytest.mark.parametrize("refresh", [False, True])
def test_a_client_certificate_can_be_required(guarded, identity, refresh):
    server, client, stranger = map(identity, ("server", "client", "stranger"))
    gateway = guarded(tls=Tls(*server, client[0], ssl.CERT_REQUIRED, refresh=refresh))
    assert [connects(gateway, server[0], own) for own in (client, stranger, None)] == [1, 0, 0]


def test_a_new_certificate_is_used_once_its_key_is_there_too(guarded, identity, tmp_path):
    old, new = identity("old"), identity("new")
    old_copy, new_copy = tmp_path / "old.pem", tmp_path / "new.pem"
    os.link(old[0], old_copy)
    os.link(new[0], new_copy)
    gateway = guarded(tls=Tls(*old, refresh=True))
    os.replace(new[0], old[0])
    assert (connects(gateway, old_copy), connects(gateway, new_copy)) == (True, False)
    os.replace(new[1], old[1])
    assert (connects(gateway, old_copy), connects(gateway, new_copy)) == (False, True)


def test_unusable_files_or_ciphers_stop_start_up(identity):
    ours, other = identity("ours"), identity("other")
    for tls in (Tls("missing.crt"), Tls(ours[0], other[1]), Tls(*ours, ciphers="no-such-cipher")):
        with pytest.raises(StartupError, match="TLS cannot be used"):
            server_context(tls)
