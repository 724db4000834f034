"""vLLM's tool and reasoning parsers, plugins included, and the tokenizers that only vLLM has."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager
from vllm.parser.abstract_parser import Parser, structured_outputs_to_format
from vllm.reasoning import ReasoningParserManager
from vllm.tokenizers import get_tokenizer
from vllm.tool_parsers import ToolParserManager

from gateway.engines.protocol import TokenizerSource
from gateway.errors import StartupError
from gateway.model.foreign.reader import Finding
from gateway.policy import Plan
from gateway.prompt.builder import function_definition
from gateway.request import Request
from parsers.description import Thinking, Wrapper
from parsers.events import CUT, Call, CallFailed, Reasoning, Text


def load_tokenizer(source: TokenizerSource) -> Any:
    """For modes such as `deepseek_v32`, whose chat template is Python code in vLLM."""
    return get_tokenizer(
        source.name,
        tokenizer_mode=source.mode,
        revision=source.revision,
        trust_remote_code=source.trust_remote_code,
    )


def thinking_named(name: str, tokenizer: Any) -> Thinking | None:
    """The markers that a reasoning parser of vLLM's states, which may be none."""
    if name not in ReasoningParserManager.list_registered():
        return None
    try:
        parser = ReasoningParserManager.get_reasoning_parser(name)(tokenizer)
    # A parser is another project's program, and raises whatever it likes.
    except Exception as error:
        raise StartupError(f"vLLM's reasoning parser {name} cannot be used: {error}") from error
    opener, closer = parser.reasoning_start_str, parser.reasoning_end_str
    return Thinking((name,), (Wrapper(opener, closer),) if opener and closer else ())


class VllmParser:
    @classmethod
    def named(cls, name: str, reasoning_name: str, tokenizer: Any) -> "VllmParser | None":
        """Either name may be empty."""
        if name and name not in ToolParserManager.list_registered():
            return None
        try:
            parser_class = ParserManager.get_parser(
                name or None, reasoning_name, enable_auto_tools=True, tokenizer=tokenizer
            )
        except TypeError as error:
            raise StartupError(f"vLLM's parser {name} cannot be used: {error.__cause__}") from error
        assert parser_class is not None
        return cls(name or reasoning_name, parser_class, tokenizer)

    def __init__(self, name: str, parser_class: type[Parser], tokenizer: Any) -> None:
        self.description = f"{name} (vLLM's parser)"
        self.reads_reasoning = parser_class.reasoning_parser_cls is not None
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
        # A reasoning parser looks at the prompt for whether reasoning is still open.
        ending = prompt_ending if self.reads_reasoning else ""
        return _Parsing(lambda: self._adjusted(request, plan), self._tokenizer, ending)

    def _adjusted(self, request: Request, plan: Plan) -> tuple[Parser, Any]:
        functions = (
            {**function_definition(tool), "strict": tool.name in plan.pinned}
            for tool in plan.callable_tools
        )
        choice = "required" if plan.must_call else "auto"
        own = ChatCompletionRequest.model_validate(
            {
                "model": request.model,
                "messages": [
                    {"role": "user" if m.role == "tool" else m.role, "content": m.content}
                    for m in request.messages
                ],
                "tools": [{"type": "function", "function": f} for f in functions] or None,
                "tool_choice": choice if plan.callable_tools else "none",
                "parallel_tool_calls": not plan.single_call,
                "stream": request.stream,
                "chat_template_kwargs": dict(request.template_kwargs),
            }
        )
        kwargs = own.chat_template_kwargs
        parser = self._parser_class(
            self._tokenizer, [*(own.tools or ())], chat_template_kwargs=kwargs
        )
        return parser, parser.adjust_request(own)


class _Parsing:
    """Takes the parser's streaming or whole-text path, as vLLM would for this request."""

    def __init__(
        self, new_parser: Callable[[], tuple[Parser, Any]], tokenizer: Any, prompt_ending: str
    ) -> None:
        self._prompt = tokenizer.encode(prompt_ending, add_special_tokens=False)
        self._new_parser = new_parser
        self._parser, self._request = new_parser()
        self.keeps_special_tokens = not self._request.skip_special_tokens
        self._is_streaming = self._request.stream
        self._tokenizer = tokenizer
        self._output: list[str] = []
        self._sent: list[str] = []
        self._has_reasoned = False
        self._calls: dict[int, tuple[list[str], list[str]]] = {}

    def feed(self, text: str) -> Iterator[Finding]:
        self._output.append(text)
        yield from self._stream(text, finished=False)

    def end(self, *, cut: bool) -> Iterator[Finding]:
        yield from self._stream("", finished=True)
        calls = [Call("".join(name), "".join(rest) or "{}") for name, rest in self._calls.values()]
        # Streaming parsers swallow what they fail on, so the whole text gets a second reading.
        if not calls and not (cut and self._is_streaming):
            calls = yield from self._read_whole()
        # Some parsers close a cut call for themselves, so the last one cannot be trusted.
        yield from calls[:-1] if cut else calls
        if cut and calls:
            yield CUT

    def _stream(self, text: str, *, finished: bool) -> Iterator[Finding]:
        if not self._is_streaming:
            return
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        try:
            delta = self._parser.parse_delta(
                text, tokens, self._request, self._prompt, finished=finished
            )
        # A parser is another project's program, and raises whatever it likes.
        except Exception:
            self._is_streaming, self._calls = False, {}
            return
        if delta and delta.reasoning:
            self._has_reasoned = True
            yield Reasoning(delta.reasoning)
        if delta and delta.content:
            self._sent.append(delta.content)
            yield Text(delta.content)
        for call in delta.tool_calls if delta else ():
            name, arguments = self._calls.setdefault(call.index, ([], []))
            if call.function:
                name[:] = [call.function.name] if call.function.name else name
                arguments.append(call.function.arguments or "")

    def _read_whole(self) -> Generator[Finding, None, list[Call]]:
        output, sent = "".join(self._output), "".join(self._sent)
        if output == sent:
            return []
        parser, request = (
            self._new_parser() if self._request.stream else (self._parser, self._request)
        )
        try:
            reasoning, content, found = parser.parse(output, request, True)
        except Exception as error:
            yield CallFailed("malformed", f"vLLM's parser raised {type(error).__name__}")
            reasoning, content, found = None, output, []
        if reasoning and not self._has_reasoned:
            yield Reasoning(reasoning)
        if content and content != sent and content.startswith(sent):
            yield Text(content.removeprefix(sent))
        return [Call(call.name, call.arguments or "{}") for call in found or ()]
