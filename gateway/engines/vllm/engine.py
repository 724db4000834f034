"""The embedded vLLM engine."""

import argparse
import asyncio
import json
import logging
import multiprocessing
import os
import socket
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, aclosing
from functools import partial
from multiprocessing.synchronize import Event
from typing import Any, NoReturn

import vllm
from vllm import AsyncEngineArgs, SamplingParams, envs
from vllm.exceptions import GenerationError, GracefulHTTPError, VLLMClientError
from vllm.inputs import tokens_input
from vllm.lora.request import LoRARequest
from vllm.outputs import RequestOutput
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind, StructuredOutputsParams
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

from gateway.engines.protocol import (
    Delta,
    Engine,
    Logprobs,
    ModelInfo,
    Sampling,
    SharedEngine,
    TokenizerSource,
    add_draft_memory_flag,
    finish_reason,
)
from gateway.engines.tracing import trace_headers
from gateway.engines.vllm import drafting, heartbeat, images
from gateway.engines.vllm.internals import IS_FRONT_END_KNOWN
from gateway.engines.vllm.internals.params import TrustedParams
from gateway.engines.vllm.probe import drafts_change_nothing
from gateway.errors import RequestError, StartupError
from gateway.logs import sequence_id
from gateway.settings.flag_types import positive_number

logger = logging.getLogger(__name__)

# An engine's first steps may compile kernels.
_PROBE_SECONDS = 600
# With which the first of several front ends tells their parent to start again.
_PROBE_STATUS = 75
_FAILED_START = "vLLM failed to start with drafts; see the log above"
_FAILED_PROBE = "a drafted probe came out wrong"


class VllmEngine(SharedEngine):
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
        add_draft_memory_flag(parser)
        AsyncEngineArgs.add_cli_args(parser)
        # We define this one anew, and argparse cannot replace the spellings that vLLM 0.36 hides.
        actions = parser._option_string_actions
        replaced = actions["--enable-log-requests"]
        replaced.option_strings = [name for name, action in actions.items() if action is replaced]
        return parser

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = AsyncEngineArgs.from_cli_args(args)
        self._args._api_process_count = args.workers
        self._args._api_process_rank = -1 if args.workers > 1 else 0
        # For one front end of several: how it reaches the engine, and whether that is ready.
        self._client: dict[str, Any] = {}
        self._ready: Event | None = None
        self._timeout = args.engine_timeout
        self._heartbeat: asyncio.Task[None] | None = None
        self._stats_log: asyncio.Task[None] | None = None
        self._adapters = [
            LoRARequest(lora_int_id=number, **fields)
            for number, fields in enumerate(args.lora_modules, start=1)
        ]
        if self._adapters:
            self._args.enable_lora = True
        _claim_structured_outputs(self._args)
        _set_environment(self._args)
        self._remember = args.draft_memory
        is_local = not _may_span_nodes(self._args)
        self._config = self._plain_config = drafting.engine_config(self._args, is_local=is_local)
        try:
            if not args.draft:
                raise drafting.Obstacle("--no-draft")
            if not is_local:
                raise drafting.Obstacle("other nodes may lack callgate")
            self._config = drafting.drafting_config(self._args, self._plain_config)
            self.description = f"vllm {vllm.__version__}, drafting calls"
        except drafting.Obstacle as obstacle:
            self._stop_drafting(str(obstacle))
        model = self._config.model_config
        if model.runner_type == "pooling":
            raise StartupError(f"{model.model} is a pooling model. Serve it with `vllm serve`.")
        self.tokenizer_source = TokenizerSource(
            model.tokenizer,
            model.tokenizer_revision,
            model.trust_remote_code,
            model.tokenizer_mode,
        )

    def start(self) -> ModelInfo:
        try:
            self._launch()
        # The engine's own process has logged the cause. If drafts are not it, it will come again.
        except RuntimeError:
            if not self._drafts or self._client:
                raise
            self._start_again(_FAILED_START)
            self._launch()
        model = self._llm.model_config
        defaults = model.get_diff_sampling_param()
        # As in `vllm serve`: the operator's max_new_tokens is a limit, the checkpoint's a default.
        operator_set_it = (
            model.generation_config != "auto"
            or "max_new_tokens" in model.override_generation_config
        )
        limit = defaults.get("max_tokens") if operator_set_it else None
        names = tuple(adapter.lora_name for adapter in self._adapters)
        most_images = images.max_images(model)
        return ModelInfo(model.max_model_len, defaults, limit, names, self._drafts, most_images)

    def share(
        self,
        listener: socket.socket,
        front_end: Callable[[Engine, socket.socket, int], None],
        guard: Callable[[], AbstractContextManager[None]],
    ) -> NoReturn:
        if not IS_FRONT_END_KNOWN:
            raise StartupError("On this vLLM, the embedded engine has only one front end.")
        from gateway.engines.vllm.internals.front_ends import engine_with_front_ends

        while True:
            self._ready = multiprocessing.get_context("spawn").Event()
            join = partial(self._join, front_end)
            try:
                processes = engine_with_front_ends(self._config, self._args, listener, join)
                with processes as wait_for_an_end, guard():
                    try:
                        codes = wait_for_an_end()
                    finally:
                        # While we hold it, new clients would wait instead of being refused.
                        if self._ready.is_set():
                            listener.close()
                is_loaded = self._ready.is_set() or codes[0] not in (None, _PROBE_STATUS)
                if is_loaded or not self._drafts:
                    raise StartupError("A front end or the engine has died; see the log above.")
                self._start_again(_FAILED_PROBE)
            except RuntimeError:
                if not self._drafts or self._ready.is_set():
                    raise
                self._start_again(_FAILED_START)

    def _join(
        self,
        front_end: Callable[[Engine, socket.socket, int], None],
        listener: socket.socket,
        client: dict[str, Any],
    ) -> None:
        counts = {name: client.pop(name) for name in ("client_count", "client_index")}
        self._client = {"client_addresses": client, **counts}
        self._config.parallel_config._api_process_rank = counts["client_index"]
        front_end(self, listener, counts["client_index"])

    async def finish_start(self) -> None:
        if self._ready and self._client["client_index"]:
            await asyncio.to_thread(self._ready.wait)
        else:
            await self._prepare_engine()
            if self._ready:
                self._ready.set()
        # Or the first request would ask, and vLLM leaves a question open if the engine then dies.
        await self._llm.get_supported_tasks()
        self._heartbeat = asyncio.create_task(heartbeat.watch(self._llm, self._timeout))
        if not self._args.disable_log_stats:
            self._stats_log = asyncio.create_task(self._log_stats())

    async def _prepare_engine(self) -> None:
        await self._mend()
        if self._drafts and not await self._passes_probe():
            self._llm.shutdown()
            if self._client:
                sys.exit(_PROBE_STATUS)
            self._start_again(_FAILED_PROBE)
            self._launch()
            await self._mend()
        for adapter in self._adapters:
            try:
                await self._llm.add_lora(adapter)
            # The engine's process sends back any failure as a plain Exception.
            except Exception as error:
                message = f"The adapter {adapter.lora_name!r} cannot be loaded: {error}"
                raise StartupError(message) from error

    async def _log_stats(self) -> None:
        """vLLM writes its line on throughput and cache use only when its server asks for it."""
        while True:
            await asyncio.sleep(envs.VLLM_LOG_STATS_INTERVAL)
            await self._llm.do_log_stats()

    def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        chat = drafting.is_stepwise(self._config.speculative_config)
        extra = sampling.drafting_args(remember=self._remember, chat=chat) if self._drafts else None
        return self._generate(prompt, tag, sampling, extra)

    async def _generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling, extra: dict[str, str] | None
    ) -> AsyncGenerator[Delta, None]:
        try:
            adapter = next((a for a in self._adapters if a.lora_name == sampling.model), None)
            given = tokens_input(prompt, cache_salt=sampling.cache_salt)
            if sampling.images:
                given = await images.pictured_input(self._llm, prompt, sampling)
                context_length = self._llm.model_config.max_model_len
                sampling = sampling.within(context_length, len(given["prompt_token_ids"]))
            image_tokens = len(given["prompt_token_ids"]) - len(prompt)
            outputs = self._llm.generate(
                given,
                _params(sampling, tag, extra),
                sequence_id(),
                lora_request=adapter,
                trace_headers=trace_headers.get() or None,
                priority=sampling.priority,
                # An engine core on another node may have been given a reasoning parser.
                reasoning_ended=True,
            )
            async with aclosing(outputs):
                async for output in outputs:
                    yield _delta(output, sampling.logprobs or 0, image_tokens)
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
        for task in filter(None, (self._heartbeat, self._stats_log)):
            task.cancel()
        self._llm.shutdown()

    @property
    def _drafts(self) -> bool:
        return self._config is not self._plain_config

    def _stop_drafting(self, reason: str) -> None:
        self._config = self._plain_config
        self.description = f"vllm {vllm.__version__}, undrafted by callgate ({reason})"

    def _launch(self) -> None:
        self._llm = AsyncLLM.from_vllm_config(
            self._config,
            usage_context=drafting.USAGE_CONTEXT,
            enable_log_requests=self._args.enable_log_requests,
            aggregate_engine_logging=self._args.aggregate_engine_logging,
            disable_log_stats=self._args.disable_log_stats,
            **self._client,
        )

    def _start_again(self, reason: str) -> None:
        logger.warning("Starting the engine again without drafts, since %s.", reason)
        self._stop_drafting(reason)

    async def _mend(self) -> None:
        if self._config.parallel_config.worker_extension_cls == drafting.MENDER:
            await self._llm.collective_rpc("mend", args=(self._drafts,))

    async def _passes_probe(self) -> bool:
        def generate(
            prompt: list[int], tag: str | None, sampling: Sampling
        ) -> AsyncGenerator[Delta, None]:
            extra = sampling.drafting_args(remember=True, chat=True)
            return self._generate(prompt, tag, sampling, extra)

        try:
            return await asyncio.wait_for(drafts_change_nothing(generate), _PROBE_SECONDS)
        except (RequestError, TimeoutError):
            return False


def _params(sampling: Sampling, tag: str | None, extra: dict[str, Any] | None) -> SamplingParams:
    if sampling.kv_transfer_params:
        extra = {**(extra or {}), "kv_transfer_params": sampling.kv_transfer_params}
    return (TrustedParams if IS_FRONT_END_KNOWN else SamplingParams)(
        **sampling.vllm_fields(),
        output_kind=RequestOutputKind.DELTA,
        detokenize=False,
        structured_outputs=StructuredOutputsParams(structural_tag=tag) if tag else None,
        extra_args=extra,
        skip_clone=True,
    )


def _delta(output: RequestOutput, top_count: int, image_tokens: int) -> Delta:
    sequence = output.outputs[0]
    finish = finish_reason(sequence.finish_reason)
    delta = Delta(sequence.token_ids, finish, (), output.num_cached_tokens or 0)
    delta.kv_transfer_params, delta.image_tokens = output.kv_transfer_params, image_tokens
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


def _set_environment(args: AsyncEngineArgs) -> None:
    # A forked worker cannot use CUDA once the parent has touched it.
    os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
    if not _may_span_nodes(args):
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
        os.environ.setdefault("GLOO_SOCKET_IFNAME", loopback)
        os.environ.setdefault("NCCL_SOCKET_IFNAME", loopback)
