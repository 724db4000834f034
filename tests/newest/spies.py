"""Our scheduler and worker, which also write what they do into the file $SPY_LOG."""

import json
import os

from gateway.drafting.step_cost import StepCost
from gateway.engines.vllm.internals import overlapped, runner


def note(**fields):
    with open(os.environ["SPY_LOG"], "a") as log:
        print(json.dumps(fields), file=log)


class Scheduler(overlapped.Scheduler):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        # A step is taken to cost what it does on a GPU, and slow enough for any drafter.
        self.batch.cost = StepCost(100)
        self.batch.cost.each, self.batch.cost.observe = 1.0, lambda *_: None

    def schedule(self, *arguments):
        overlaps = bool(self.unfinished_steps)
        step = super().schedule(*arguments)
        drafts = step.scheduled_spec_decode_tokens
        for id in step.num_scheduled_tokens:
            request = self.requests[id]
            draft = drafts.get(id, [])
            note(
                request=id.removeprefix("cmpl-").split("-")[0],
                slots=len(draft),
                ours=bool(draft) and draft[0] != -1,
                overlaps=overlaps,
                ahead=request.num_output_placeholder_steps > 1,
                preemptions=request.num_preemptions,
            )
        return step


class Worker(runner.Worker):
    def init_worker_extension(self):
        runner.Worker.init_worker_extension(self)
        model_runner, sample = self.model_runner, self.model_runner.sample
        masks = runner.structured_outputs.StructuredOutputsWorker
        apply, is_masked = masks.apply_grammar_bitmask, []

        def watched_apply(worker, logits, *arguments):
            apply(worker, logits, *arguments)
            is_masked[:] = logits.isinf().any(-1).tolist()

        def watched_sample(hidden, batch, grammar):
            output = sample(hidden, batch, grammar)
            for id in grammar.structured_output_request_ids if grammar else ():
                number = batch.req_ids.index(id)
                start, count = int(batch.cu_num_logits[number]), int(output[1][number])
                note(masked=is_masked[start : start + count])
            return output

        masks.apply_grammar_bitmask, model_runner.sample = watched_apply, watched_sample
