import os
import socket
import subprocess
import sys

import pytest

from gateway.commands import serve as cli
from gateway.errors import StartupError
from gateway.policy import Policy
from gateway.server import serve
from gateway.settings import DEFAULT_MODEL, Settings, read_settings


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
    assert engine.description.startswith("vllm ")
    assert read_settings(args) == Settings((DEFAULT_MODEL,), Policy("parameter"), "127.0.0.1", 8000)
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
