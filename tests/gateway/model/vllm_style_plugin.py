"""A parser as it would be written for vLLM, with no word of callgate: `@@name {...}@@`."""

import json
import re

from vllm.entrypoints.generate.base.protocol import (
    DeltaFunctionCall,
    DeltaMessage,
    DeltaToolCall,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.reasoning import ReasoningParser, ReasoningParserManager
from vllm.tool_parsers import ToolParser, ToolParserManager

CALL = re.compile(r"@@(\w+) (.*?)@@")


@ToolParserManager.register_module(["at_signs"])
class AtSigns(ToolParser):
    def adjust_request(self, request):
        request = super().adjust_request(request)
        request.skip_special_tokens = False
        return request

    def extract_tool_calls(self, model_output, request):
        calls = [
            ToolCall(function=FunctionCall(name=name, arguments=json.dumps(json.loads(arguments))))
            for name, arguments in CALL.findall(model_output)
        ]
        content = model_output.partition("@@")[0] if calls else model_output
        return ExtractedToolCallInformation(
            tools_called=bool(calls), tool_calls=calls, content=content
        )

    def extract_tool_calls_streaming(self, previous_text, current_text, delta_text, *_):
        if "@" not in current_text:
            return DeltaMessage(content=delta_text)
        calls = [
            DeltaToolCall(
                index=index,
                function=DeltaFunctionCall(name=name, arguments=json.dumps(json.loads(arguments))),
            )
            for index, (name, arguments) in enumerate(CALL.findall(current_text))
        ]
        return DeltaMessage(tool_calls=calls[len(CALL.findall(previous_text)) :])


@ReasoningParserManager.register_module("tildes_unstated")
class UnstatedTildes(ReasoningParser):
    """`~(reasoning)~`"""

    def is_reasoning_end(self, input_ids):
        return ")~" in self.model_tokenizer.decode(input_ids)

    def extract_content_ids(self, input_ids):
        return input_ids

    def extract_reasoning(self, model_output, request):
        reasoning, _, content = model_output.removeprefix("~(").partition(")~")
        return reasoning, content

    def extract_reasoning_streaming(self, previous_text, current_text, delta_text, *_):
        if ")~" in current_text:
            reasoning, content = self.extract_reasoning(current_text, None)
            return DeltaMessage(reasoning=reasoning, content=content)
        return None


@ReasoningParserManager.register_module("tildes")
class Tildes(UnstatedTildes):
    reasoning_start_str, reasoning_end_str = "~(", ")~"


ToolParserManager.register_lazy_module("at_signs_lazily", "vllm_style_plugin", "AtSigns")
ToolParserManager.register_module("jamba", module=AtSigns)
