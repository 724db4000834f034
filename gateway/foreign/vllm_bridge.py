"""vLLM's own tool parsers, plugins included, and the tokenizers that only vLLM has."""

from collections.abc import Iterator
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager
from vllm.parser.abstract_parser import Parser, structured_outputs_to_format
from vllm.tokenizers import get_tokenizer
from vllm.tool_parsers import ToolParserManager

from gateway.engines.protocol import TokenizerSource
from gateway.errors import StartupError
from gateway.foreign.reader import Finding
from gateway.policy import Plan
from gateway.prompt.builder import function_definition
from gateway.request import Request
from parsers.events import Call, CallFailed, Text


def load_tokenizer(source: TokenizerSource) -> Any:
    """For modes such as `deepseek_v32`, whose chat template is Python code in vLLM."""
    return get_tokenizer(
        source.name,
        tokenizer_mode=source.mode,
        revision=source.revision,
        trust_remote_code=source.trust_remote_code,
    )


class VllmParser:
    reads_reasoning = False

    @classmethod
    def named(cls, name: str, tokenizer: Any) -> "VllmParser | None":
        if name not in ToolParserManager.list_registered():
            return None
        try:
            parser_class = ParserManager.get_parser(
                name, enable_auto_tools=True, tokenizer=tokenizer
            )
        except TypeError as error:
            raise StartupError(f"vLLM's parser {name} cannot be used: {error.__cause__}") from error
        assert parser_class is not None
        return cls(name, parser_class, tokenizer)

    def __init__(self, name: str, parser_class: type[Parser], tokenizer: Any) -> None:
        self.description = f"{name} (vLLM's parser)"
        self._parser_class = parser_class
        self._tokenizer = tokenizer

    def constraint(self, request: Request, plan: Plan) -> dict[str, Any] | None:
        parser, adjusted = self._adjusted(request, plan)
        # Such a parser would ask for plain JSON, and we have a grammar and a reader for that.
        wants_plain_json = parser.tool_parser and parser.tool_parser.supports_required_and_named
        if (plan.must_call and wants_plain_json) or not adjusted.structured_outputs:
            return None
        format = structured_outputs_to_format(adjusted.structured_outputs)
        return format.model_dump() if format else None

    def begin(self, request: Request, plan: Plan, prompt_ending: str) -> "_Parsing":
        return _Parsing(*self._adjusted(request, plan), self._tokenizer)

    def _adjusted(self, request: Request, plan: Plan) -> tuple[Parser, Any]:
        functions = (
            {**function_definition(tool), "strict": tool.name in plan.pinned}
            for tool in plan.callable_tools
        )
        own = ChatCompletionRequest.model_validate(
            {
                "model": request.model,
                "messages": [
                    {"role": "user" if m.role == "tool" else m.role, "content": m.content}
                    for m in request.messages
                ],
                "tools": [{"type": "function", "function": function} for function in functions],
                "tool_choice": "required" if plan.must_call else "auto",
                "parallel_tool_calls": not plan.single_call,
                "stream": request.stream,
                "chat_template_kwargs": dict(request.template_kwargs),
            }
        )
        parser = self._parser_class(self._tokenizer, [*(own.tools or ())])
        return parser, parser.adjust_request(own)


class _Parsing:
    """Takes the parser's streaming or whole-text path, as vLLM would for this request."""

    def __init__(self, parser: Parser, request: Any, tokenizer: Any) -> None:
        self.keeps_special_tokens = not request.skip_special_tokens
        self._parser = parser
        self._request = request
        self._tokenizer = tokenizer
        self._output: list[str] = []
        self._calls: dict[int, tuple[list[str], list[str]]] = {}

    def feed(self, text: str) -> Iterator[Finding]:
        if self._request.stream:
            yield from self._parse_delta(text, finished=False)
        else:
            self._output.append(text)

    def end(self, *, cut: bool) -> Iterator[Finding]:
        if self._request.stream:
            yield from self._parse_delta("", finished=True)
            pairs = [
                ("".join(name), "".join(arguments)) for name, arguments in self._calls.values()
            ]
        else:
            _, content, found = self._parser.parse("".join(self._output), self._request, True)
            yield from [Text(content)] if content else []
            pairs = [(call.name, call.arguments) for call in found or ()]
        # Some parsers close a cut call for themselves, so the last one cannot be trusted.
        whole = pairs[:-1] if cut else pairs
        yield from (Call(name, arguments or "{}") for name, arguments in whole)
        if len(whole) < len(pairs):
            yield CallFailed("cut", "the token limit was reached")

    def _parse_delta(self, text: str, *, finished: bool) -> Iterator[Finding]:
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        delta = self._parser.parse_delta(text, tokens, self._request, [], finished=finished)
        if delta and delta.content:
            yield Text(delta.content)
        for call in delta.tool_calls if delta else ():
            name, arguments = self._calls.setdefault(call.index, ([], []))
            if call.function:
                name[:] = [call.function.name] if call.function.name else name
                arguments.append(call.function.arguments or "")
