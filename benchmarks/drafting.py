"""The drafter on recorded turns, with no model: tokens a pass, CPU time, and a modelled GPU.

python -m benchmarks.drafting TRACE.jsonl ... [--data BFCL]

Every other conversation is for tuning (--tuning, --fit), and the rest for reporting.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.traces import BLOCK, Player, Turn, bfcl_half, half_of
from gateway.drafting import drafter, mixer
from gateway.drafting.batch import Batch, Job
from gateway.drafting.brief import MAX_DRAFT_TOKENS
from gateway.drafting.memory import Memory, Prompt
from gateway.drafting.step_cost import StepCost
from gateway.drafting.vocabulary import Vocabulary
from parsers.markers import shared_length

Trace = list[list[Turn]]

# What a step costs beside its tokens, in tokens, for the rows of tokens a pass.
STEP_COST = 25
# The modelled GPU. Prefill and attention are left out.
STEP_SECONDS, TOKEN_SECONDS = 0.005, 0.00005
CLIENTS = (1, 16, 100, 256)
TOKENS_A_CLIENT = 1000


@dataclass
class Totals:
    tokens: int = 0
    # One for each request in each step.
    passes: int = 0
    drafted: int = 0
    cpu_seconds: float = 0.0

    @property
    def microseconds_a_pass(self) -> float:
        return 1e6 * self.cpu_seconds / self.passes


class Engine:
    """Verifies drafts against the recorded turns, for clients that each ask one turn at a time."""

    def __init__(self, batch: Batch, clients: list[Iterator[tuple[int, Turn]]]) -> None:
        self.totals = Totals()
        self._batch = batch
        self.running: dict[Job, tuple[list[int], Turn, Iterator[tuple[int, Turn]]]] = {}
        for client in clients:
            self._admit(client)

    def step(self) -> int:
        """Returns how many tokens were drafted."""
        started, totals = time.perf_counter(), self.totals
        # The step that reads a prompt has no draft.
        drafts = self._batch.drafts([job for job in self.running if job.output], len(self.running))
        totals.cpu_seconds += time.perf_counter() - started
        for job, (output, turn, client) in list(self.running.items()):
            draft = drafts.get(job, [])
            ahead = turn.output[len(output) : len(output) + len(draft) + 1]
            output += (new := ahead[: shared_length(draft, ahead) + 1])
            totals.tokens, totals.passes = totals.tokens + len(new), totals.passes + 1
            totals.drafted += len(draft)
            if len(output) == len(turn.output):
                started = time.perf_counter()
                self._batch.finish(job)
                totals.cpu_seconds += time.perf_counter() - started
                del self.running[job]
                self._admit(client)
        return sum(map(len, drafts.values()))

    def _admit(self, client: Iterator[tuple[int, Turn]]) -> None:
        for scope, turn in client:
            output: list[int] = []
            job = Job(turn.brief, Prompt(turn.prompt, scope, turn.prefixes, BLOCK), output, 10**6)
            self.running[job] = output, turn, client
            return


def replay(trace: Trace, memory: Memory, remember: bool = True) -> Totals:
    turns = (replace(t, brief=replace(t.brief, remember=remember)) for c in trace for t in c)
    batch = Batch(memory, StepCost(STEP_COST), MAX_DRAFT_TOKENS, MAX_DRAFT_TOKENS)
    engine = Engine(batch, [((0, turn) for turn in turns)])
    while engine.running:
        engine.step()
    return engine.totals


def modelled(trace: Trace, memory: Memory, clients: int) -> tuple[float, Totals]:
    """The speed-up. Each further copy of the trace is another key's, so no turn drafts itself."""
    queue = ((scope, turns) for scope in count() for turns in trace)

    def client(number: int) -> Iterator[tuple[int, Turn]]:
        for taken, (scope, turns) in enumerate(queue):
            start = 0 if taken else len(turns) * number // clients
            yield from ((scope, turn) for turn in turns[start:])

    batch = Batch(memory, StepCost(100), 1024, MAX_DRAFT_TOKENS)
    engine = Engine(batch, [client(number) for number in range(clients)])
    whole = sum(len(turn.output) for turns in trace for turn in turns)
    # The clients come in the middle of their conversations, so their first tokens do not count.
    for tokens in (TOKENS_A_CLIENT * clients // 5, max(whole, TOKENS_A_CLIENT * clients)):
        engine.totals, seconds = Totals(), 0.0
        while engine.totals.tokens < tokens:
            drafted = engine.step()
            seconds += (step := STEP_SECONDS + TOKEN_SECONDS * (clients + drafted))
            batch.cost.observe(clients + drafted, step, drafted > 0)
    undrafted = engine.totals.tokens / clients * (STEP_SECONDS + TOKEN_SECONDS * clients)
    return undrafted / (seconds + engine.totals.cpu_seconds), engine.totals


def suffix_decoding(trace: Trace) -> float:
    """Tokens a pass of Arctic Inference's own code, as vLLM calls it by default."""
    from arctic_inference.suffix_decoding import SuffixDecodingCache

    cache, tokens, passes = SuffixDecodingCache(24, 10_000), 0, 0
    for id, turn in enumerate(turn for turns in trace for turn in turns):
        cache.start_request(id, turn.prompt)
        done, draft = 0, []
        while done < len(turn.output):
            new = turn.output[done : done + shared_length(draft, turn.output[done:]) + 1]
            cache.add_active_response(id, new)
            done, passes = done + len(new), passes + 1
            context = (turn.prompt[-24:] + turn.output[:done])[-24:]
            draft = cache.speculate(id, context, 24, 1.0, min_token_prob=0.1).token_ids
        cache.stop_request(id)
        tokens += done
    return tokens / passes


def fit(traces: list[Trace], vocabulary: Vocabulary) -> None:
    """Writes the weights that a new scope starts from: the mean of those of the traces."""
    weights, rate = np.zeros_like(mixer.first_weights()), drafter.LEARNING_RATE
    for drafter.LEARNING_RATE in (0.03, 0.03, 0.02, 0.02, 0.01, 0.01, 0.004, 0.002, 0.001):
        memories = [Memory(vocabulary, weights) for _ in traces]
        for trace, memory in zip(traces, memories, strict=True):
            replay(trace, memory)
        moves = np.array([memory.experience(0, True).weights - weights for memory in memories])
        # A trace that hardly has a sign hardly counts for its weights.
        weights = weights + np.average(moves, axis=0, weights=abs(moves) + np.float32(1e-9))
        weights[mixer.SHARED_WEIGHTS :] = 0
    drafter.LEARNING_RATE = rate
    shared = weights[: mixer.SHARED_WEIGHTS]
    lines = (" ".join(f"{w:.2f}" for w in shared[at : at + 16]) for at in range(0, len(shared), 16))
    mixer.WEIGHTS_FILE.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path)
    parser.add_argument("--data", type=Path, help="BFCL's files")
    parser.add_argument("--tuning", action="store_true", help="replay the half that is for tuning")
    parser.add_argument("--fit", action="store_true", help="write the drafter's first weights")
    parser.add_argument("--suffix", action="store_true", help="compare with arctic-inference")
    parser.add_argument("--clients", nargs="*", type=int, default=CLIENTS)
    args = parser.parse_args()
    player, tuning = Player(), args.tuning or args.fit
    cases = {path.stem: half_of(path, tuning) for path in args.traces}
    if args.data:
        cases["BFCL"] = bfcl_half(args.data, tuning)
    traces = {name: player.turns(conversations) for name, conversations in cases.items()}
    vocabulary = Vocabulary(player.tokenizer)
    if args.fit:
        fit([*traces.values(), *map(Player("qwen3_xml").turns, cases.values())], vocabulary)

    def memory() -> Memory:
        return Memory(vocabulary, mixer.first_weights())

    for name, trace in traces.items():
        ours, forgetful = replay(trace, memory()), replay(trace, memory(), remember=False)
        print(f"{name}: {sum(map(len, trace))} turns, {ours.tokens} tokens")
        print(f"  tokens a pass: {ours.tokens / ours.passes:.2f}")
        print(f"  without memory: {forgetful.tokens / forgetful.passes:.2f}")
        if args.suffix:
            print(f"  suffix decoding: {suffix_decoding(trace):.2f}")
        print(f"  drafted a pass: {ours.drafted / ours.passes:.2f}")
        print(f"  µs a request a step: {ours.microseconds_a_pass:.1f}")
        for clients in args.clients:
            ratio, totals = modelled(trace, memory(), clients)
            cost = f"{totals.microseconds_a_pass:.1f} µs"
            print(f"  modelled GPU, {clients} clients: {ratio:.2f}x, {cost}", flush=True)


if __name__ == "__main__":
    main()
