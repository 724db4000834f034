"""The embedded vLLM engine."""

import argparse
import asyncio
import json
import os
import socket
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import vllm
from vllm import AsyncEngineArgs, SamplingParams
from vllm.exceptions import GenerationError, GracefulHTTPError, VLLMClientError
from vllm.inputs import tokens_input
from vllm.lora.request import LoRARequest
from vllm.outputs import RequestOutput
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

from gateway.engines.protocol import (
    Delta,
    Engine,
    Logprobs,
    ModelInfo,
    Sampling,
    TokenizerSource,
    finish_reason,
)
from gateway.engines.vllm import drafting, heartbeat
from gateway.engines.vllm.internals import IS_FRONT_END_KNOWN
from gateway.engines.vllm.internals.params import TrustedParams
from gateway.engines.vllm.internals.worker import Worker
from gateway.errors import RequestError, StartupError
from gateway.logs import sequence_id
from gateway.settings.flag_types import positive_number

# vLLM sizes its batches by this, so it must be what `vllm serve` passes.
_USAGE_CONTEXT = UsageContext.OPENAI_API_SERVER


class VllmEngine(Engine):
    @staticmethod
    def argument_parser() -> argparse.ArgumentParser:
        if current_platform.is_unspecified():
            raise StartupError(
                "vLLM is installed but finds no device that it can use. On a machine without "
                "one, pass --engine transformers."
            )
        parser = FlexibleArgumentParser(conflict_handler="resolve")
        parser.add_argument("--config", help="a YAML file of flags")
        parser.add_argument(
            "--lora-modules",
            nargs="+",
            type=_adapter_fields,
            default=[],
            metavar="NAME=PATH",
            help="LoRA adapters, which requests pick by `model`",
        )
        parser.add_argument(
            "--engine-timeout",
            type=positive_number,
            default=300,
            help="seconds without a step after which the engine counts as dead",
        )
        return AsyncEngineArgs.add_cli_args(parser)

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = AsyncEngineArgs.from_cli_args(args)
        self._timeout = args.engine_timeout
        self._heartbeat: asyncio.Task[None] | None = None
        self._adapters = [
            LoRARequest(lora_int_id=number, **fields)
            for number, fields in enumerate(args.lora_modules, start=1)
        ]
        if self._adapters:
            self._args.enable_lora = True
        _claim_structured_outputs(self._args)
        _set_environment(self._args)
        obstacle = _obstacle_to_drafting(self._args) if args.draft else "--no-draft"
        if obstacle is None:
            try:
                drafting_args = drafting.with_drafting(self._args)
                self._config = drafting_args.create_engine_config(_USAGE_CONTEXT)
            # If drafting is not what vLLM objects to, it will object again below.
            except (ValueError, NotImplementedError) as error:
                obstacle = f"vLLM refuses it: {error}"
        if obstacle:
            self._config = self._args.create_engine_config(_USAGE_CONTEXT)
        self._drafts = obstacle is None
        manner = "drafting calls" if self._drafts else f"undrafted by callgate ({obstacle})"
        self.description = f"vllm {vllm.__version__}, {manner}"
        model = self._config.model_config
        self.tokenizer_source = TokenizerSource(
            model.tokenizer,
            model.tokenizer_revision,
            model.trust_remote_code,
            model.tokenizer_mode,
        )

    def start(self) -> ModelInfo:
        self._llm = AsyncLLM.from_vllm_config(
            self._config,
            usage_context=_USAGE_CONTEXT,
            enable_log_requests=self._args.enable_log_requests,
            aggregate_engine_logging=self._args.aggregate_engine_logging,
            disable_log_stats=self._args.disable_log_stats,
        )
        model = self._llm.model_config
        defaults = model.get_diff_sampling_param()
        # As in `vllm serve`: the operator's max_new_tokens is a limit, the checkpoint's a default.
        operator_set_it = (
            model.generation_config != "auto"
            or "max_new_tokens" in model.override_generation_config
        )
        limit = defaults.get("max_tokens") if operator_set_it else None
        names = tuple(adapter.lora_name for adapter in self._adapters)
        return ModelInfo(model.max_model_len, defaults, limit, names, self._drafts)

    async def finish_start(self) -> None:
        if self._drafts:
            await self._llm.collective_rpc(Worker.prepare_for_drafts.__name__)
        for adapter in self._adapters:
            try:
                await self._llm.add_lora(adapter)
            # The engine's process sends back any failure as a plain Exception.
            except Exception as error:
                message = f"The adapter {adapter.lora_name!r} cannot be loaded: {error}"
                raise StartupError(message) from error
        self._heartbeat = asyncio.create_task(heartbeat.watch(self._llm, self._timeout))

    async def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        try:
            adapter = next((a for a in self._adapters if a.lora_name == sampling.model), None)
            outputs = self._llm.generate(
                tokens_input(prompt, cache_salt=sampling.cache_salt),
                _params(sampling, tag),
                sequence_id(),
                lora_request=adapter,
                # An engine core on another node may have been given a reasoning parser.
                reasoning_ended=True,
            )
            async with aclosing(outputs):
                async for output in outputs:
                    yield _delta(output, sampling.logprobs or 0)
        except VLLMClientError as error:
            raise RequestError(str(error), param=getattr(error, "parameter", None)) from error
        except GracefulHTTPError as error:
            raise RequestError(str(error), status=error.http_status) from error
        except GenerationError as error:
            raise RequestError(f"The engine failed: {error}", status=error.status_code) from error
        except EngineDeadError as error:
            raise RequestError("The engine has died.", status=503) from error
        except EngineGenerateError as error:
            raise RequestError(f"The engine failed: {error.__cause__}", status=500) from error

    async def is_healthy(self) -> bool:
        return not (self._llm.errored or (self._heartbeat and self._heartbeat.done()))

    def shutdown(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        self._llm.shutdown()


def _params(sampling: Sampling, tag: str | None) -> SamplingParams:
    return (TrustedParams if IS_FRONT_END_KNOWN else SamplingParams)(
        **sampling.vllm_fields(),
        output_kind=RequestOutputKind.DELTA,
        detokenize=False,
        structured_outputs=StructuredOutputsParams(structural_tag=tag) if tag else None,
        extra_args=drafting.extra_args(sampling),
        skip_clone=True,
    )


def _delta(output: RequestOutput, top_count: int) -> Delta:
    sequence = output.outputs[0]
    finish = finish_reason(sequence.finish_reason)
    delta = Delta(sequence.token_ids, finish, (), output.num_cached_tokens or 0)
    if sequence.logprobs:
        delta.logprobs = [
            Logprobs.among({id: c.logprob for id, c in candidates.items()}, token, top_count)
            for token, candidates in zip(sequence.token_ids, sequence.logprobs, strict=False)
            if candidates
        ]
    return delta


def _adapter_fields(text: str) -> dict[str, Any]:
    try:
        if text.lstrip().startswith("{"):
            fields = json.loads(text)
        else:
            fields = dict(zip(("name", "path"), text.split("=", 1), strict=True))
        name, path = fields.pop("name"), fields.pop("path")
        if name and path and fields.keys() <= {"base_model_name", "is_3d_lora_weight"}:
            return {"lora_name": name, "lora_path": path, **fields}
    except (KeyError, ValueError):
        pass
    raise argparse.ArgumentTypeError(f'{text!r} is not NAME=PATH or {{"name": ..., "path": ...}}')


def _claim_structured_outputs(args: AsyncEngineArgs) -> None:
    config = args.structured_outputs_config
    # Reasoning is part of our tag. With a parser of its own, the engine would hold the tag back.
    args.reasoning_parser = config.reasoning_parser = ""
    if config.backend not in ("auto", "xgrammar"):
        raise StartupError(f"callgate needs the xgrammar backend, not {config.backend}.")
    config.backend = "xgrammar"


def _may_span_nodes(args: AsyncEngineArgs) -> bool:
    return bool(
        args.nnodes > 1
        or "ray" in (args.distributed_executor_backend, args.data_parallel_backend)
        or args.data_parallel_address
        or args.kv_transfer_config
        or args.ec_transfer_config
    )


def _obstacle_to_drafting(args: AsyncEngineArgs) -> str | None:
    elsewhere = "other nodes may lack callgate" if _may_span_nodes(args) else None
    return drafting.obstacle(args) or elsewhere


def _set_environment(args: AsyncEngineArgs) -> None:
    # A forked worker cannot use CUDA once the parent has touched it.
    os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
    if not _may_span_nodes(args):
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
        os.environ.setdefault("GLOO_SOCKET_IFNAME", loopback)
        os.environ.setdefault("NCCL_SOCKET_IFNAME", loopback)
