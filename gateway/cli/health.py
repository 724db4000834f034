"""The images' health check. Its command is fixed, so it reads the flags of the running server."""

import argparse
import socket
import ssl
import sys
from http.client import HTTPResponse

import psutil
import yaml  # type: ignore[import-untyped]

_SECONDS = 10
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def server_flags(command: list[str]) -> argparse.Namespace:
    command = command[command.index("serve") :]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("config", "host", "port", "uds", "ssl-certfile", "ssl-keyfile", "ssl-cert-reqs"):
        parser.add_argument(*{f"--{name}", f"--{name.replace('-', '_')}"})
    parser.set_defaults(host="127.0.0.1", port=8000)
    if config := parser.parse_known_args(command)[0].config:
        with open(config, encoding="utf-8") as file:
            parser.set_defaults(**{k.replace("-", "_"): v for k, v in yaml.safe_load(file).items()})
    return parser.parse_known_args(command)[0]


def is_healthy(flags: argparse.Namespace) -> bool:
    if flags.uds:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_SECONDS)
        connection.connect(flags.uds)
    else:
        address = (_LOOPBACK.get(flags.host, flags.host), int(flags.port))
        connection = socket.create_connection(address, _SECONDS)
    if flags.ssl_certfile:
        # Without a client's certificate, that the port is open is all that can be known.
        if str(flags.ssl_cert_reqs) == str(int(ssl.CERT_REQUIRED)):
            connection.close()
            return True
        # The certificate names the service and not loopback, and nothing secret is sent.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = context.wrap_socket(connection)
    with connection, HTTPResponse(connection) as response:
        connection.sendall(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n")
        response.begin()
        return response.status == 200


if __name__ == "__main__":
    # The container's first process is the server, or an init that has its command line.
    sys.exit(not is_healthy(server_flags(psutil.Process(1).cmdline())))
