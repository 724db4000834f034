"""A stand-in for vLLM's engine process, which lets its front end run without a device."""

import threading
import time
from collections import deque

import msgspec
import vllm
import zmq
from vllm.v1.engine import (
    EngineCoreOutput,
    EngineCoreOutputs,
    EngineCoreReadyResponse,
    EngineCoreRequest,
    EngineCoreRequestType,
    FinishReason,
    UtilityOutput,
)
from vllm.v1.metrics.stats import SchedulerStats
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder, UtilityResult

from tests.serving import free_port

_UTILITY_RESULTS = {"get_supported_tasks": ("generate",), "add_lora": True}


class ScriptedCore(threading.Thread):
    """Plays `tokens` to each request, one every few milliseconds, and ends it with `finish`."""

    def __init__(self, context_length=2048):
        super().__init__(daemon=True)
        self.context_length = context_length
        self.port = free_port()
        self.tokens, self.finish = [], FinishReason.STOP
        self.requests, self.utility_calls = deque(maxlen=10), []
        self.tokens_a_step = 1
        self.running = {}
        self.dying = False

    @property
    def flags(self):
        return (
            "--data-parallel-size 1 --data-parallel-size-local 0 "
            f"--data-parallel-address 127.0.0.1 --data-parallel-rpc-port {self.port}"
        )

    def run(self):
        context = zmq.Context()
        self._shake_hands(context)
        while not self.dying:
            if self._inbox.poll(5):
                kind, *frames = self._inbox.recv_multipart()
                self._handle(EngineCoreRequestType(kind), frames)
            self._step()
        self._outbox.send(b"ENGINE_CORE_DEAD")
        context.destroy(linger=1000)

    def _shake_hands(self, context):
        def dealer(address):
            socket = context.socket(zmq.DEALER)
            socket.identity = bytes(2)
            socket.connect(address)
            return socket

        def announce(status):
            greeting = {"status": status, "local": False, "headless": True}
            self._handshake.send(msgspec.msgpack.encode(greeting))

        self._handshake = dealer(f"tcp://127.0.0.1:{self.port}")
        announce("HELLO")
        addresses = msgspec.msgpack.decode(self._handshake.recv())["addresses"]
        self._inbox, self._outbox = dealer(addresses["inputs"][0]), context.socket(zmq.PUSH)
        self._outbox.connect(addresses["outputs"][0])
        self._inbox.send(msgspec.msgpack.encode(_ready_response(self.context_length)))
        announce("READY")

    def _handle(self, kind, frames):
        if kind == EngineCoreRequestType.ADD:
            request = MsgpackDecoder(EngineCoreRequest).decode(frames)
            self.requests.append(request)
            self.last_arrival = time.perf_counter()
            self.running[request.request_id] = deque(self.tokens)
        elif kind == EngineCoreRequestType.ABORT:
            for id in MsgpackDecoder().decode(frames):
                self.running.pop(id, None)
        elif kind == EngineCoreRequestType.UTILITY:
            _, call_id, method, arguments = MsgpackDecoder().decode(frames)
            self.utility_calls.append((method, arguments))
            result = UtilityResult(_UTILITY_RESULTS.get(method))
            self._send(utility_output=UtilityOutput(call_id, result=result))

    def _step(self):
        outputs = []
        for id, tokens in list(self.running.items()):
            count = min(len(tokens), self.tokens_a_step)
            outputs.append(EngineCoreOutput(id, [tokens.popleft() for _ in range(count)]))
            if not tokens:
                outputs[-1].finish_reason = self.finish
                del self.running[id]
        if outputs:
            self._send(outputs=outputs, scheduler_stats=SchedulerStats())

    def _send(self, **fields):
        self._outbox.send_multipart(MsgpackEncoder().encode(EngineCoreOutputs(**fields)))


def _ready_response(context_length):
    kinds = ("world", "data_parallel", "tensor_parallel", "pipeline_parallel")
    return EngineCoreReadyResponse(
        **{f"{kind}_size": 1 for kind in (*kinds, "decode_context_parallel")},
        max_model_len=context_length,
        num_gpu_blocks=1000,
        block_size=16,
        dp_stats_address=None,
        dtype="bfloat16",
        vllm_version=vllm.__version__,
        data_parallel_rank=0,
        max_num_seqs=256,
        max_num_batched_tokens=2048,
        instance_id="scripted",
        supports_lora=True,
        max_loras=1,
    )
