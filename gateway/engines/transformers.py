"""A small engine for machines without vLLM: `generate` from transformers, a request at a time."""

import argparse
import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import transformers
import xgrammar
from xgrammar.contrib.hf import LogitsProcessor as GrammarMask

from gateway.engines import checkpoint
from gateway.engines.protocol import Delta, Engine, Logprobs, ModelInfo, Sampling
from gateway.engines.transformers_images import pictured_inputs
from gateway.errors import StartupError

_GRAMMAR_CACHE_BYTES = 256 * 2**20
# Below this, dividing by the temperature overflows. vLLM draws the line at the same place.
_GREEDY_TEMPERATURE = 1e-5


class TransformersEngine(Engine):
    description = f"transformers {transformers.__version__}"

    @staticmethod
    def argument_parser() -> argparse.ArgumentParser:
        parser = checkpoint.argument_parser()
        parser.add_argument("--dtype", choices=["auto", "bfloat16", "float16", "float32"])
        return parser

    def __init__(self, args: argparse.Namespace) -> None:
        if args.workers > 1:
            raise StartupError("--api-server-count and --workers need vLLM or --upstream.")
        self._args = args
        self.tokenizer_source = checkpoint.tokenizer_source(args)
        self._worker = ThreadPoolExecutor(max_workers=1)

    def start(self) -> ModelInfo:
        args = self._args
        options = {"revision": args.revision, "trust_remote_code": args.trust_remote_code}
        kind = type(transformers.AutoConfig.from_pretrained(args.model, **options))
        takes_images = kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        loader: Any = transformers.AutoModelForCausalLM
        if takes_images:
            loader = transformers.AutoModelForImageTextToText
        self._model: Any = loader.from_pretrained(args.model, dtype=args.dtype or "auto", **options)
        if takes_images := takes_images and args.limit_mm_per_prompt.image > 0:
            self._processor = transformers.AutoProcessor.from_pretrained(args.model, **options)
        self._model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        tokenizer = transformers.AutoTokenizer.from_pretrained(args.model, **options)
        config = self._model.config.get_text_config()

        generation = self._model.generation_config.to_diff_dict()
        # The checkpoint's settings come back through `Sampling`, and must not apply twice.
        self._model.generation_config = transformers.GenerationConfig()
        ends = generation.get("eos_token_id", [])
        ends = ends if isinstance(ends, list) else [ends]
        self._stop_tokens = list({*ends, tokenizer.eos_token_id} - {None})
        vocabulary = xgrammar.TokenizerInfo.from_huggingface(
            tokenizer, vocab_size=config.vocab_size, stop_token_ids=self._stop_tokens
        )
        self._compiler = xgrammar.GrammarCompiler(
            vocabulary, cache_limit_bytes=_GRAMMAR_CACHE_BYTES
        )
        self._context_length = args.max_model_len or config.max_position_embeddings
        return checkpoint.model_info(args, generation, self._context_length, takes_images)

    async def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        sampling.refuse_kv_transfer()
        loop = asyncio.get_running_loop()
        deltas: asyncio.Queue[Delta | None] = asyncio.Queue()
        abandoned = threading.Event()

        def report(delta: Delta) -> bool:
            loop.call_soon_threadsafe(deltas.put_nowait, delta)
            return abandoned.is_set()

        job = loop.run_in_executor(self._worker, self._run, prompt, tag, sampling, report)
        job.add_done_callback(lambda _: deltas.put_nowait(None))
        try:
            while delta := await deltas.get():
                yield delta
            await job
        finally:
            abandoned.set()
            job.cancel()

    def shutdown(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _run(
        self,
        prompt: list[int],
        tag: str | None,
        sampling: Sampling,
        report: Callable[[Delta], bool],
    ) -> None:
        ids = torch.tensor([prompt])
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if sampling.images:
            inputs = pictured_inputs(self._processor, prompt, sampling.images)
        length = inputs["input_ids"].shape[1]
        sampling = sampling.within(self._context_length, length)
        steps = _Steps(length, length - len(prompt), sampling, self._stop_tokens, report)
        processors: list[Any] = [steps.adjust]
        if tag:
            processors.append(GrammarMask(self._compiler.compile_structural_tag(tag)))
        if sampling.seed is None:
            torch.seed()
        else:
            torch.manual_seed(sampling.seed)
        randomness = {
            "do_sample": True,
            "temperature": float(sampling.temperature),
            "top_p": sampling.top_p,
            "top_k": max(sampling.top_k, 0),
            "min_p": sampling.min_p,
        }
        self._model.generate(
            **transformers.BatchFeature(inputs).to(self._model.device, self._model.dtype),
            max_new_tokens=sampling.max_tokens,
            logits_processor=transformers.LogitsProcessorList(processors),
            stopping_criteria=transformers.StoppingCriteriaList([steps.should_stop]),
            **(randomness if sampling.temperature >= _GREEDY_TEMPERATURE else {}),
        )


class _Steps:
    """The two hooks that `generate` calls around each token that it picks."""

    def __init__(
        self,
        start: int,
        image_tokens: int,
        sampling: Sampling,
        stop_tokens: list[int],
        report: Callable[[Delta], bool],
    ) -> None:
        self._start = start
        self._image_tokens = image_tokens
        self._sampling = sampling
        self._stop_tokens = [] if sampling.ignore_eos else [*stop_tokens]
        self._stop_tokens += sampling.stop_token_ids or ()
        self._report = report
        self._penalise_repeats = transformers.RepetitionPenaltyLogitsProcessor(
            float(sampling.repetition_penalty)
        )

    def adjust(self, ids: Any, scores: Any) -> Any:
        sampling = self._sampling
        self._raw_scores = scores[0].clone()
        for token, bias in (sampling.logit_bias or {}).items():
            scores[0, token] += bias
        if ids.shape[1] - self._start < sampling.min_tokens:
            scores[0, self._stop_tokens] = -torch.inf
        counts = torch.bincount(ids[0, self._start :], minlength=scores.shape[1])
        penalties = sampling.frequency_penalty * counts + sampling.presence_penalty * (counts > 0)
        return self._penalise_repeats(ids, scores) - penalties

    def should_stop(self, ids: Any, scores: Any) -> bool:
        token = int(ids[0, -1])
        delta = Delta([token], image_tokens=self._image_tokens)
        if token in self._stop_tokens:
            delta.finish = "stop"
        elif ids.shape[1] - self._start == self._sampling.max_tokens:
            delta.finish = "length"
        if self._sampling.logprobs is not None:
            logprobs = self._raw_scores.log_softmax(-1)
            values, tokens = logprobs.topk(self._sampling.logprobs)
            top = list(zip(tokens.tolist(), values.tolist(), strict=True))
            delta.logprobs = [Logprobs(float(logprobs[token]), top)]
        return self._report(delta) or delta.finish is not None
