"""All that is worked out for a request before the engine sees it."""

from dataclasses import dataclass, replace

from gateway.engines.protocol import ModelInfo, Sampling
from gateway.errors import RequestError
from gateway.images.picture import Picture
from gateway.model.dialect import Dialect
from gateway.planning.brief import brief_for
from gateway.planning.contract import Contract, build_contract
from gateway.planning.forced_opening import Continuation, forced_opening
from gateway.planning.schema_checks import Schemas, check_schemas
from gateway.planning.truncation import truncated
from gateway.policy import Policy, plan_turn
from gateway.prompt.attachments import refuse_new_attachment
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.history import template_messages
from gateway.prompt.image_marks import marked_in
from gateway.request import Request


@dataclass(frozen=True)
class Turn:
    """What the engine is given, and the contract by which its output is read."""

    request: Request
    contract: Contract
    prompt: list[int]
    # The text from which the state of reasoning is read.
    ending: str
    sampling: Sampling
    opening: Continuation
    # What the client is to be told that it did not get.
    ignored: list[str]
    is_tight: bool


@dataclass(frozen=True)
class Planner:
    dialect: Dialect
    prompts: PromptBuilder
    policy: Policy

    def prepare(
        self, request: Request, model: ModelInfo, *, tight: bool = False, bans_calls: bool = False
    ) -> Turn:
        """A `tight` grammar admits too little, where it would otherwise admit too much."""
        refuse_new_attachment(request.messages)
        plan = plan_turn(request, self.policy, self.dialect.format)
        if plan.callable_tools:
            self.dialect.require_tools()
        if bans_calls:
            plan = plan.with_calls_banned()
        schemas = check_schemas(request, plan)
        if request.truncates:
            request = truncated(request, plan.prompt_tools, self.prompts, model.context_length)
        prompt = self.prompts.build(request, plan.prompt_tools, model.context_length)
        ending = self._ending(request, prompt)
        contract = build_contract(request, plan, schemas, self.dialect, ending, tight=tight)
        sampling = self.sampling(request, model, len(prompt))
        if sampling.min_tokens and (plan.must_call or request.answer_format):
            message = "min_tokens cannot prolong a forced call or an answer that has a format."
            raise RequestError(message, param="min_tokens")
        if model.drafts:
            sampling = replace(sampling, brief=brief_for(request, contract))
        opening = self._opening(request, contract, sampling)
        ignored = [*request.ignored, *schemas.sloppy]
        is_opaque = self.dialect.foreign and not self.dialect.thinking.spellings
        if is_opaque and request.reasoning_budget is not None:
            ignored.append("thinking_token_budget")
        return Turn(request, contract, prompt, ending, sampling, opening, ignored, tight)

    def tag_after_reasoning(self, turn: Turn, closer: str) -> str | None:
        request, contract = turn.request, turn.contract
        schemas = Schemas(dict(contract.schemas), contract.answer)
        return build_contract(
            request, contract.plan, schemas, self.dialect, closer, tight=turn.is_tight
        ).tag

    def count_tokens(self, request: Request, model: ModelInfo) -> int:
        """The length of the request's prompt, even if that is beyond the context."""
        tools = plan_turn(request, self.policy, self.dialect.format).prompt_tools
        return self.prompts.count_tokens(request, tools, model.context_length)

    def _ending(self, request: Request, prompt: list[int]) -> str:
        """What tells the reader and the grammar whether the model is reasoning."""
        if prefill := request.prefill:
            if request.answer_format:
                message = "A message cannot be continued under a schema for the answer."
                raise RequestError(message, param="messages")
            for marks in self.dialect.thinking.spellings:
                if prefill.content.rfind(marks.open.strip()) > prefill.content.rfind(
                    marks.close.strip()
                ):
                    return marks.open
        return self.prompts.ending_of(prompt)

    def sampling(self, request: Request, model: ModelInfo, prompt_tokens: int) -> Sampling:
        room = model.context_length - prompt_tokens
        room = min(room, model.max_output_tokens or room)
        values = {**model.sampling_defaults, **request.sampling}
        values["max_tokens"] = min(values.get("max_tokens", room), room)
        for field in ("logit_bias", "stop_token_ids"):
            if (token := max(values.get(field, ()), default=0)) >= self.prompts.tokenizer.size:
                message = f"{field} names token {token}, which is not in the vocabulary."
                raise RequestError(message, param=field)
        return Sampling(**values, model=request.model, images=_images_in_order(request))

    def _opening(self, request: Request, contract: Contract, sampling: Sampling) -> Continuation:
        # Tokens that are not generated have no log probabilities, and no blocks on another engine.
        is_free = sampling.logprobs is None and not sampling.kv_transfer_params
        if contract.grammar and self.dialect.is_spelling_known and is_free:
            opening = forced_opening(contract.grammar, self.prompts.tokenizer, request.past_calls)
            if len(opening.tokens) < sampling.max_tokens:
                return opening
        return Continuation([], contract.tag)


def _images_in_order(request: Request) -> tuple[Picture, ...]:
    """As the prompt has them: results stand in the order of their calls."""
    marked = marked_in(template_messages(request.messages)) if request.images else []
    return tuple(request.images[index] for index in marked)
