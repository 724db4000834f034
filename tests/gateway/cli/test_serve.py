import os
import socket
import subprocess
import sys

import pytest

from gateway.cli import serve as cli
from gateway.errors import StartupError
from gateway.policy import Policy
from gateway.server.run import serve
from gateway.settings import DEFAULT_MODEL, Settings, read_settings
from gateway.settings.http import Access, HttpSettings, Limits, Tls


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


def parse(line):
    return cli.parse_serve_arguments(line.split())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-c", "from gateway.cli import main; main()"]
    done = subprocess.run([*command, "serve", "--help"], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--tool-strict-level" in done.stdout
    assert "gateway.settings" in imported
    assert not imported & {"torch", "transformers", "vllm", "xgrammar", "fastapi"}


def test_defaults():
    engine, args = parse("--max-model-len 4096 --no-store")
    assert engine.__name__ == "VllmEngine"
    assert read_settings(args) == Settings((DEFAULT_MODEL,), Policy("repair"), "127.0.0.1", 8000)
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"


def test_a_vllm_serve_command_line():
    _, args = parse(
        "--max-model-len 4K org/model --host 0.0.0.0 --port 9 --served_model_name a b -tp 2 "
        "--enable-auto-tool-choice --tool-call-parser granite4 --tool-strict-level function "
        "--exclude-tools-when-tool-choice-none --chat-template tool_use --enforce-eager "
        "--tokenizer_mode hf --hf-overrides.rope_theta 5 --no-store"
    )
    policy = Policy("function", exclude_tools_when_none=True)
    assert read_settings(args) == Settings(("a", "b"), policy, "0.0.0.0", 9, "granite4", "tool_use")
    assert (args.model, args.max_model_len, args.tensor_parallel_size) == ("org/model", 4096, 2)
    assert (args.enforce_eager, args.tokenizer_mode) == (True, "hf")
    assert args.hf_overrides == {"rope_theta": 5}


def test_a_config_file_yields_to_the_command_line(tmp_path):
    file = tmp_path / "serve.yaml"
    file.write_text("model: org/model\nport: 9001\nmax-model-len: 512\n")
    _, args = parse(f"--config {file} --port 9002")
    assert (args.model, args.port, args.max_model_len) == ("org/model", 9002, 512)


@pytest.mark.parametrize("engine", ["vllm", "transformers"])
def test_an_unknown_flag_is_an_error(engine, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(f"--engine {engine} --no-such-flag")
    assert "unrecognized arguments: --no-such-flag" in capsys.readouterr().err


def test_no_flag_of_the_installed_vllm_is_unrecognized():
    from vllm.entrypoints.launchers.cli_args import make_arg_parser
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    theirs = make_arg_parser(FlexibleArgumentParser())._option_string_actions
    ours = cli.serve_parser(cli._engine_named("vllm"))._option_string_actions
    assert sorted(theirs.keys() - ours.keys()) == []
    assert [flag for flag in theirs if (theirs[flag].nargs == 0) != (ours[flag].nargs == 0)] == []


def test_what_platforms_inject_is_taken():
    _, args = parse(
        "--enable-prompt-tokens-details --disable-access-log-for-endpoints /health,/ping -asc 1 "
        "--chat-template-content-format string --uvicorn-log-level warning --no-headless "
        "--root-path llm/ --uds /run/a.sock --disable-fastapi-docs --max-log-len 9"
    )
    assert read_settings(args).http == HttpSettings(
        access_log=False,
        logged_length=9,
        unlogged_paths=("/health", "/ping"),
        unix_socket="/run/a.sock",
        root_path="/llm",
        docs=False,
    )


def test_another_grammar_backend_is_refused():
    engine, args = parse("--structured-outputs-config.backend guidance")
    with pytest.raises(StartupError, match="guidance"):
        engine(args)


def test_auto_takes_transformers_only_without_vllm_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(cli, "find_spec", lambda name: None)
    engine, args = parse("--max_model_len 512")
    assert (engine.description.split()[0], args.max_model_len) == ("transformers", 512)
    assert "vLLM is not installed" in caplog.text
    with pytest.raises(StartupError, match="not installed"):
        parse("--engine vllm")


def test_the_environment_turns_tags_off():
    os.environ["VLLM_ENFORCE_STRICT_TOOL_CALLING"] = "false"
    assert not read_settings(parse("")[1]).policy.structural_tags


def test_a_taken_port_is_reported_before_the_engine_is_created():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(("m",), Policy(), port=taken.getsockname()[1])
        with pytest.raises(StartupError, match="Cannot listen"):
            serve(settings, lambda: pytest.fail("the engine was created"))


def test_access_tls_and_limits_take_vllms_flags():
    os.environ["VLLM_API_KEY"] = "outranked"
    _, args = parse(
        '--api-key a b --api-key c --allowed-origins ["https://app.example"] --allow-credentials '
        "--ssl-certfile c.pem --ssl-keyfile k.pem --ssl-ca-certs ca.pem --ssl-cert-reqs 2 "
        "--shutdown-timeout 5 --sse-keep-alive-interval 0 --enable-log-requests"
    )
    assert read_settings(args).http == HttpSettings(
        Access(("a", "b", "c"), origins=("https://app.example",), credentials=True),
        Tls("c.pem", "k.pem", "ca.pem", 2),
        Limits(keep_alive_seconds=0, shutdown_seconds=5),
        log_content=True,
    )


@pytest.mark.parametrize(("value", "keys"), [("sesame\n", ("sesame",)), ("", ())])
def test_the_environment_gives_a_key(value, keys):
    os.environ["VLLM_API_KEY"] = value
    settings = read_settings(parse("--engine transformers")[1])
    assert settings.http.access.keys == keys
    assert "sesame" not in repr(settings)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--api-key=", "may not be empty"),
        ("--api-key k --no-auth", "contradicts"),
        ("--allowed-origins *", "JSON list"),
        ("--ssl-keyfile k.pem", "need --ssl-certfile"),
        ("--headless", "Run `vllm serve` there"),
        ("--no-enable-auto-tool-choice", "always on"),
        ("--middleware no.such", "cannot be imported"),
        ("--middleware os.getcwd", "neither a class"),
        ("--max-requests-in-flight 0", "less than 1"),
        ("--upstream http://127.0.0.1:1", "not allowed with"),
        ('--override-generation-config {"heat":1}', "heat"),
    ],
)
def test_flags_that_make_no_sense_are_named(line, words, capsys):
    with pytest.raises((StartupError, SystemExit)) as refusal:
        read_settings(parse(f"--engine transformers {line}")[1])
    assert words in str(refusal.value) + capsys.readouterr().err


def test_adapters_are_given_in_both_of_vllms_forms(capsys):
    _, args = parse('--lora-modules sql=a=b {"name":"law","path":"c","base_model_name":"m"}')
    assert args.lora_modules == [
        {"lora_name": "sql", "lora_path": "a=b"},
        {"lora_name": "law", "lora_path": "c", "base_model_name": "m"},
    ]
    with pytest.raises(SystemExit):
        parse("--lora-modules sql")
    assert "is not NAME=PATH" in capsys.readouterr().err
