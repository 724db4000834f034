"""The flags that govern access, TLS, limits and logs, under vLLM's names where it has them."""

import argparse
import inspect
import json
import os
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from gateway.errors import StartupError
from gateway.settings.flag_types import at_least

_SWITCH = argparse.BooleanOptionalAction
_LEVELS_WITH_REQUESTS = ("info", "debug", "trace")


@dataclass(frozen=True)
class Access:
    keys: tuple[str, ...] = field(default=(), repr=False)
    no_auth: bool = False
    origins: tuple[str, ...] = ()
    methods: tuple[str, ...] = ("*",)
    headers: tuple[str, ...] = ("*",)
    credentials: bool = False


@dataclass(frozen=True)
class Tls:
    certfile: str
    keyfile: str | None = None
    ca_certs: str | None = None
    cert_reqs: int = 0
    ciphers: str | None = None
    refresh: bool = False


@dataclass(frozen=True)
class Limits:
    requests_in_flight: int = 4096
    body_bytes_in_flight: int = 2**30
    client_seconds: int = 60
    # 0 sends no keep-alives.
    keep_alive_seconds: float = 15
    shutdown_seconds: int = 30


@dataclass(frozen=True)
class HttpSettings:
    access: Access = Access()
    tls: Tls | None = None
    limits: Limits = Limits()
    workers: int = 1
    access_log: bool = True
    log_content: bool = False
    # How many characters of a body are logged.
    logged_length: int | None = None
    unlogged_paths: tuple[str, ...] = ()
    unix_socket: str | None = None
    root_path: str = ""
    # Import paths, since worker processes get a copy of the settings.
    middleware: tuple[str, ...] = ()
    docs: bool = True


def add_http_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("access").add_argument
    flag(
        "--api-key",
        nargs="+",
        action="extend",
        type=_key,
        metavar="KEY",
        help="clients must present one of these (default: $VLLM_API_KEY)",
    )
    flag("--no-auth", action="store_true", help="serve beyond loopback without a key")
    for name in ("origins", "methods", "headers"):
        default = getattr(Access, name)
        flag(
            f"--allowed-{name}",
            type=_json_strings,
            default=default,
            metavar="JSON",
            help=f"for CORS (default: {json.dumps(default)})",
        )
    flag("--allow-credentials", action=_SWITCH, default=False, help="for CORS")

    flag = parser.add_argument_group("behind a proxy").add_argument
    flag("--uds", metavar="PATH", help="listen on this Unix socket, and not on a port")
    flag("--root-path", default="", metavar="PREFIX", help="where a proxy shows the routes")
    flag(
        "--middleware",
        action="append",
        default=[],
        metavar="MODULE.NAME",
        help="an ASGI class or an async function of (request, call_next); may be repeated",
    )
    flag("--disable-fastapi-docs", action=_SWITCH, default=False, help="no /docs or /openapi.json")

    flag = parser.add_argument_group("TLS").add_argument
    flag("--ssl-certfile", metavar="FILE", help="the certificate chain; turns TLS on")
    flag("--ssl-keyfile", metavar="FILE", help="the private key")
    flag("--ssl-ca-certs", metavar="FILE", help="the authorities that sign clients' certificates")
    flag(
        "--ssl-cert-reqs",
        type=int,
        choices=range(3),
        default=Tls.cert_reqs,
        help="a client's certificate is ignored (0, the default), optional (1) or required (2)",
    )
    flag("--ssl-ciphers", metavar="LIST", help="for TLS 1.2, in OpenSSL's notation")
    flag("--enable-ssl-refresh", action=_SWITCH, default=False, help="load changed files again")

    flag = parser.add_argument_group("load and logs").add_argument
    flag(
        *("--workers", "--api-server-count", "-asc"),
        type=at_least(1),
        default=HttpSettings.workers,
        metavar="N",
        help="front-end processes (default: %(default)s)",
    )
    for name, least, default, metavar, meaning in (
        ("max-requests-in-flight", 1, Limits.requests_in_flight, "N", "in each process"),
        ("client-timeout", 1, Limits.client_seconds, "SECONDS", "to send a request, or read on"),
        ("sse-keep-alive-interval", 0, Limits.keep_alive_seconds, "SECONDS", "0 sends none"),
        ("shutdown-timeout", 0, Limits.shutdown_seconds, "SECONDS", "to finish after SIGTERM"),
    ):
        help = f"{meaning} (default: %(default)s)"
        flag(f"--{name}", type=at_least(least), default=default, metavar=metavar, help=help)
    flag("--disable-uvicorn-access-log", action=_SWITCH, default=False, help="log no requests")
    flag("--disable-access-log-for-endpoints", default="", metavar="PATHS", help="with commas")
    flag(
        "--uvicorn-log-level",
        choices=("critical", "error", "warning", *_LEVELS_WITH_REQUESTS),
        default="info",
        help="above info, no requests are logged",
    )
    flag("--max-log-len", type=at_least(0), metavar="N", help="log only so much of each body")
    flag(
        "--enable-log-requests",
        action=_SWITCH,
        default=False,
        help="log request bodies, and the messages of unexpected errors",
    )


def read_http_settings(args: argparse.Namespace) -> HttpSettings:
    keys = args.api_key or filter(None, [os.environ.get("VLLM_API_KEY", "").strip()])
    access = Access(
        tuple(keys),
        args.no_auth,
        args.allowed_origins,
        args.allowed_methods,
        args.allowed_headers,
        args.allow_credentials,
    )
    if access.keys and access.no_auth:
        raise StartupError("--no-auth contradicts the key in --api-key or VLLM_API_KEY.")
    limits = Limits(
        requests_in_flight=args.max_requests_in_flight,
        client_seconds=args.client_timeout,
        keep_alive_seconds=args.sse_keep_alive_interval,
        shutdown_seconds=args.shutdown_timeout,
    )
    for path in args.middleware:
        import_middleware(path)
    logs_requests = args.uvicorn_log_level in _LEVELS_WITH_REQUESTS
    return HttpSettings(
        access,
        _read_tls(args),
        limits,
        args.workers,
        access_log=logs_requests and not args.disable_uvicorn_access_log,
        log_content=args.enable_log_requests,
        logged_length=args.max_log_len,
        unlogged_paths=tuple(args.disable_access_log_for_endpoints.replace(",", " ").split()),
        unix_socket=args.uds,
        root_path=f"/{args.root_path.strip('/')}".rstrip("/"),
        middleware=tuple(args.middleware),
        docs=not args.disable_fastapi_docs,
    )


def import_middleware(path: str) -> Any:
    try:
        found = resolve_name(path)
    # The module is the operator's program, and raises whatever it likes.
    except Exception as error:
        raise StartupError(f"--middleware {path} cannot be imported: {error!r}") from error
    if not (inspect.isclass(found) or inspect.iscoroutinefunction(found)):
        raise StartupError(f"--middleware {path} is neither a class nor an async function.")
    return found


def _read_tls(args: argparse.Namespace) -> Tls | None:
    options = (
        args.ssl_keyfile,
        args.ssl_ca_certs,
        args.ssl_cert_reqs,
        args.ssl_ciphers,
        args.enable_ssl_refresh,
    )
    if args.ssl_certfile:
        return Tls(args.ssl_certfile, *options)
    if any(options):
        raise StartupError("The other TLS flags need --ssl-certfile.")
    return None


def _key(text: str) -> str:
    # Most likely an unset shell variable, which must not open the server.
    if not text.strip():
        raise argparse.ArgumentTypeError("a key may not be empty")
    return text.strip()


def _json_strings(text: str) -> tuple[str, ...]:
    try:
        items = json.loads(text)
    except ValueError:
        items = None
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        raise argparse.ArgumentTypeError("""expected a JSON list of strings, such as '["*"]'""")
    return tuple(items)
