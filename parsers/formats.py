"""The formats that callgate knows, under vLLM's names for them."""

from dataclasses import replace
from typing import Any

from parsers import thinking
from parsers.description import (
    CallId,
    ElementArguments,
    Format,
    Framing,
    GemmaArguments,
    JsonHead,
    NameHead,
    PythonArguments,
    Spelling,
    TaggedArguments,
    Wrapper,
)

FORMATS: dict[str, Format] = {}


def register(format: Format) -> Format:
    """Offer a format under each of its names. Plugin files call this too."""
    FORMATS.update(dict.fromkeys(format.names, format))
    return format


def _built_in(names: str, *spellings: Spelling, **traits: Any) -> Format:
    return register(Format(tuple(names.split()), spellings, **traits))


def _array(before: str, after: str = "") -> Spelling:
    return Spelling(section=Wrapper(f"{before}[", f"]{after}"), separator=", ")


def _python_list(before: str, after: str) -> Spelling:
    return replace(_array(before, after), head=NameHead(), arguments=PythonArguments())


_BARE_ARRAY = Spelling(section=Wrapper("[", "]"), separator=", ", only_at_start=True)
_BARE_PYTHON = replace(_python_list("", ""), only_at_start=True)
_PARAMETERS_HEAD = JsonHead(argument_keys=("parameters", "arguments"))

# No model's own syntax: what forced calls are held to where that syntax has no grammar.
PLAIN_JSON = Format(("json",), (_BARE_ARRAY,))

# Calls as JSON objects.

HERMES = _built_in(
    "hermes granite4 qwen3_json ernie45 ripple",
    Spelling(call=Wrapper("<tool_call>\n", "\n</tool_call>"), separator="\n"),
)

_built_in(
    "longcat",
    Spelling(call=Wrapper("<longcat_tool_call>\n", "\n</longcat_tool_call>"), separator="\n"),
    thinking=thinking.LONGCAT,
)

_built_in("granite-20b-fc", Spelling(call=Wrapper("<function_call> "), separator="\n"))

_built_in(
    "internlm",
    Spelling(
        call=Wrapper("<|action_start|><|plugin|>\n", "<|action_end|>"),
        head=_PARAMETERS_HEAD,
    ),
)

_built_in("ergo", Spelling(call=Wrapper("<ctrl3>", "<ctrl4>")), thinking=thinking.ERGO)

_built_in("minimax", Spelling(Wrapper("<tool_calls>\n", "\n</tool_calls>"), separator="\n"))

_built_in(
    "inkling",
    Spelling(
        call=Wrapper("<|content_invoke_tool_json|>"),
        separator="<|end_message|><|message_model|>",
        head=JsonHead(argument_keys=("args",)),
        stop="<|end_message|>",
        framing=Framing(("<|end_message|>", "<|message_model|>", "<|content_text|>"), Wrapper()),
    ),
    thinking=thinking.INKLING,
)

_GIGACHAT_ROLE = "<|message_sep|>\n\nfunction call<|role_sep|>"
_built_in(
    "gigachat3",
    Spelling(call=Wrapper("<|function_call|>")),
    Spelling(call=Wrapper(f"{_GIGACHAT_ROLE}\n"), long_opener=_GIGACHAT_ROLE),
    hidden=(Wrapper("<|message_sep|>"),),
    single_call=True,
)

_built_in(
    "llama3_json llama4_json",
    Spelling(separator="; ", head=_PARAMETERS_HEAD, only_at_start=True),
    Spelling(section=Wrapper("<|python_tag|>"), separator="; ", head=_PARAMETERS_HEAD),
)

# Calls as a JSON array.

_built_in("granite", _array("<|tool_call|>"), _array("<tool_call>"))

_built_in(
    "jamba",
    Spelling(section=Wrapper("<tool_calls>[\n    ", "\n]</tool_calls>"), separator=",\n    "),
)

_built_in("hunyuan_a13b", _array("<tool_calls>", "</tool_calls>"), thinking=thinking.HUNYUAN)

_built_in(
    "xlam",
    _BARE_ARRAY,
    replace(_array("```json\n", "\n```"), only_at_start=True),
    replace(_array("```\n", "\n```"), only_at_start=True),
    _array("[TOOL_CALLS]"),
    _array("<tool_call>", "</tool_call>"),
    thinking=thinking.THINK,
)

_built_in(
    "phi4_mini_json", replace(_array("functools"), long_opener="functools["), signs=("<|/tool|>",)
)

_built_in("nemotron_json", _array("<TOOLCALL>", "</TOOLCALL>"))

_APRIEL_ID = CallId("id", "call{index}", "[0-9A-Za-z_-]{1,64}")
_built_in(
    "apriel",
    replace(_array("<tool_calls>", "</tool_calls>"), id=_APRIEL_ID),
    thinking=thinking.APRIEL,
    history_id=_APRIEL_ID.template,
)

_COHERE = Spelling(
    section=Wrapper("<|START_ACTION|>[\n    ", "\n]<|END_ACTION|>"),
    separator=",\n    ",
    head=JsonHead("tool_name", ("parameters",)),
    id=CallId("tool_call_id", before_name=True),
)
_COHERE_TRAITS = {"history_id": "{index}", "citations": (Wrapper("<co>"), Wrapper("</co:", ">"))}
_built_in("cohere_command3", _COHERE, thinking=thinking.COHERE_3, **_COHERE_TRAITS)
_built_in("cohere_command4", _COHERE, thinking=thinking.COHERE_4, **_COHERE_TRAITS)

# A name, then JSON.

_MISTRAL_ID = CallId("[CALL_ID]", "call{index:05d}", "[0-9A-Za-z]{9}")
_MISTRAL_CALL = Spelling(call=Wrapper("[TOOL_CALLS]"), head=NameHead("[ARGS]"))
MISTRAL = _built_in(
    "mistral",
    _MISTRAL_CALL,
    replace(_MISTRAL_CALL, id=_MISTRAL_ID),
    replace(_array("[TOOL_CALLS]"), id=replace(_MISTRAL_ID, label="id")),
    history_id=_MISTRAL_ID.template,
)

_built_in(
    "apertus",
    replace(
        _array("<|tools_prefix|>"),
        call=Wrapper('{"', "}"),
        head=NameHead('": '),
        stop="<|tools_suffix|>",
    ),
    thinking=thinking.APERTUS,
)

_DEEPSEEK_SECTION = Wrapper("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")
_built_in(
    "deepseek_v3",
    Spelling(
        section=_DEEPSEEK_SECTION,
        call=Wrapper("<｜tool▁call▁begin｜>function<｜tool▁sep｜>", "\n```<｜tool▁call▁end｜>"),
        separator="\n",
        head=NameHead("\n```json\n"),
    ),
)
_built_in(
    "deepseek_v31",
    Spelling(
        section=_DEEPSEEK_SECTION,
        call=Wrapper("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"),
        head=NameHead("<｜tool▁sep｜>"),
    ),
)

_built_in(
    "kimi_k2",
    Spelling(
        section=Wrapper("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
        call=Wrapper("<|tool_call_begin|>functions.", "<|tool_call_end|>"),
        head=NameHead("<|tool_call_argument_begin|>"),
        id=CallId(":"),
    ),
    history_id="functions.{name}:{index}",
)

_built_in("functionary", Spelling(call=Wrapper("<function=", "</function>"), head=NameHead(">")))


def _plamo(part: str) -> Wrapper:
    return Wrapper(f"<|plamo:begin_tool_{part}:plamo|>", f"<|plamo:end_tool_{part}:plamo|>")


_REQUEST, _NAME, _ARGUMENTS = map(_plamo, ("request", "name", "arguments"))
_built_in(
    "plamo3",
    Spelling(
        section=_plamo("requests"),
        call=Wrapper(_REQUEST.open + _NAME.open, _ARGUMENTS.close + _REQUEST.close),
        head=NameHead(f"{_NAME.close}{_ARGUMENTS.open}<|plamo:constrain|>json<|plamo:msg|>"),
    ),
    thinking=thinking.PLAMO,
)


def _harmony(header: str, *fillers: str) -> Spelling:
    return Spelling(
        call=Wrapper(f"{header}functions."),
        separator="<|call|><|start|>assistant",
        head=NameHead("<|message|>", fillers),
        stop="<|call|>",
        long_opener=header.strip(),
    )


_TYPES = (" <|constrain|>json", "<|constrain|>json", " json", "")
_CHANNELS = tuple(f"<|channel|>{c}{type}" for c in ("commentary", "analysis") for type in _TYPES)
_built_in(
    "openai",
    _harmony("<|channel|>commentary to=", *_TYPES, *_CHANNELS),
    _harmony("<|channel|>analysis to=", *_TYPES, *_CHANNELS),
    replace(_harmony(" to=", *_CHANNELS), long_opener="to=functions."),
    thinking=thinking.HARMONY,
    hidden=(
        Wrapper("<|channel|>", "<|message|>"),
        Wrapper("<|start|>assistant"),
        Wrapper("<|end|>"),
    ),
    single_call=True,
)

# Harmony from a tokenizer that puts a space after each special token, and with parallel calls.
_SPACED_TYPES = (" <|constrain|> json", " <|constrain|>  json", " json", "")
_SPACED_CHANNELS = (f"<|channel|>{s}commentary{type}" for s in ("", " ") for type in _SPACED_TYPES)
_built_in(
    "llm_jp",
    *(
        replace(spelling, separator="<|end|><|start|> assistant")
        for spelling in (
            _harmony("<|channel|> commentary to=", *_SPACED_TYPES),
            _harmony("<|channel|> analysis to=", *_SPACED_TYPES),
            replace(_harmony(" to=", *_SPACED_CHANNELS), long_opener="to=functions."),
        )
    ),
    thinking=thinking.LLM_JP,
    hidden=(
        Wrapper("<|channel|>", "<|message|>"),
        Wrapper("<|start|>", "assistant"),
        Wrapper("<|end|>"),
    ),
    variant_of=("openai",),
)

# A name, then tagged arguments.


def _qwen(tag: str, newline: str = "\n", padding: str = "") -> Spelling:
    return Spelling(
        call=Wrapper(f"<{tag}>{newline}<function=", f"</function>{newline}</{tag}>"),
        separator=newline,
        head=NameHead(f">{newline}"),
        arguments=TaggedArguments(Wrapper("<parameter=", ">"), "</parameter>", padding, newline),
    )


_QWEN = _qwen("tool_call", padding="\n")
_built_in(
    "qwen3_xml qwen3_coder qwen4 step3p5 step5 granite_toolcall_parser",
    _QWEN,
    replace(_QWEN, call=Wrapper("<function=", "</function>\n"), stop="</tool_call>"),
)

_built_in("zaya zaya_xml", _qwen("zyphra_tool_call", padding="\n"))
_built_in("seed_oss", _qwen("seed:tool_call"), thinking=thinking.SEED)
_built_in("mimo", _qwen("tool_call", newline=""))


def _glm(newline: str, tag: str = "{}") -> Spelling:
    """`tag` makes a family's own tag of each of GLM's."""
    call, key, value = map(tag.format, ("tool_call", "arg_key", "arg_value"))
    return Spelling(
        call=Wrapper(f"<{call}>", f"</{call}>"),
        separator=newline,
        head=NameHead(newline),
        arguments=TaggedArguments(
            Wrapper(f"<{key}>", f"</{key}>{newline}<{value}>"), f"</{value}>", after=newline
        ),
    )


def _glm_section(newline: str, tag: str, after_name: str = "") -> Spelling:
    calls = tag.format("tool_calls")
    section = Wrapper(f"<{calls}>{newline}", f"{newline}</{calls}>")
    return replace(_glm(newline, tag), section=section, head=NameHead(after_name + newline))


_built_in("glm45 ling3 poolside_v1", _glm("\n"))
_built_in("glm47", _glm(""), variant_of=("ling3", "poolside_v1"))
_built_in("k2_horizon", _glm_section("\n", "ifm|{}"), thinking=thinking.K2_HORIZON)

_HY = "{}:opensource"
_built_in("hy_v3", _glm_section("\n", _HY, "<tool_sep:opensource>"), thinking=thinking.HY)
_built_in("hy_v3_preview", _glm_section("\n", "{}", "<tool_sep>"), variant_of=("hy_v3",))


def _invoke(section: str, prefix: str, string_flag: str = "", json_flag: str = "") -> Spelling:
    return Spelling(
        section=Wrapper(f"<{section}>\n", f"\n</{section}>"),
        call=Wrapper(f'<{prefix}invoke name="', f"</{prefix}invoke>"),
        separator="\n",
        head=NameHead('">\n'),
        arguments=TaggedArguments(
            key=Wrapper(f'<{prefix}parameter name="', f'"{string_flag}>'),
            close=f"</{prefix}parameter>",
            after="\n",
            json_key_close=json_flag and f'"{json_flag}>',
        ),
    )


def _dsml(prefix: str, *sections: str) -> list[Spelling]:
    wrapped = [_invoke(prefix + s, prefix, ' string="true"', ' string="false"') for s in sections]
    # Models drop the section's opener, and may still write its closer.
    return [*wrapped, replace(wrapped[0], section=Wrapper(), stop=wrapped[0].section.close)]


_built_in("minimax_m2", _invoke("minimax:tool_call", ""))
_built_in("dots", _invoke("dots_function_call", ""))
_built_in("deepseek_v32", *_dsml("｜DSML｜", "function_calls", "tool_calls"))
_built_in("deepseek_v4", *_dsml("｜DSML｜", "tool_calls", "function_calls"))
_built_in("deepseek_v41", *_dsml("｜DSML｜ ", "calls"))

_built_in(
    "step3",
    replace(
        _invoke("", "steptml:"),
        section=Wrapper("<｜tool_calls_begin｜>\n", "\n<｜tool_calls_end｜>"),
        call=Wrapper(
            '<｜tool_call_begin｜>function<｜tool_sep｜>\n<steptml:invoke name="',
            "</steptml:invoke>\n<｜tool_call_end｜>",
        ),
    ),
)

_ATEM = replace(
    _invoke("atem:function_calls", "atem:"),
    framing=Framing(("<|eom|>", "<|start|>assistant"), address=Wrapper(" to=", "<|message|>")),
)
_built_in("muse musespark muse_glimmer", _ATEM, thinking=thinking.MUSE)

_built_in(
    "minicpm5",
    Spelling(
        call=Wrapper('<function name="', "</function>"),
        separator="\n",
        head=NameHead('">'),
        arguments=TaggedArguments(
            Wrapper('<param name="', '">'), "</param>", verbatim=Wrapper("<![CDATA[", "]]>")
        ),
        long_opener="<function name=",
    ),
)

_built_in(
    "kimi_k3",
    Spelling(
        section=Wrapper("<|open|>tools<|sep|>", "<|close|>tools<|sep|>"),
        call=Wrapper('<|open|>call tool="', "<|close|>call<|sep|>"),
        head=NameHead('"<|sep|>'),
        id=CallId('" index="'),
        arguments=TaggedArguments(
            key=Wrapper('<|open|>argument key="', '" type="string"<|sep|>'),
            close="<|close|>argument<|sep|>",
            json_key_close='" type="{type}"<|sep|>',
        ),
        framing=Framing(
            ("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>")
        ),
    ),
    thinking=thinking.KIMI_K3,
)

_M3 = "]<]minimax[>["
_built_in(
    "minimax_m3",
    Spelling(
        section=Wrapper(f"{_M3}<tool_call>\n", f"\n{_M3}</tool_call>"),
        call=Wrapper(f'{_M3}<invoke name="', f"{_M3}</invoke>"),
        separator="\n",
        head=NameHead('">'),
        arguments=ElementArguments(Wrapper(f"{_M3}<", ">"), _M3 + "</{key}>"),
    ),
    thinking=thinking.MINIMAX_M3,
)

# A name, then literals.

_built_in("pythonic", _BARE_PYTHON)
_built_in(
    "llama4_pythonic",
    _BARE_PYTHON,
    _python_list("<|python_start|>", "<|python_end|>"),
    signs=("<|header_start|>",),
)
_built_in(
    "lfm2",
    _python_list("<|tool_call_start|>", "<|tool_call_end|>"),
    signs=("<|tool_list_start|>", "List of tools: ["),
)

_built_in(
    "olmo3",
    Spelling(
        section=Wrapper("<function_calls>", "</function_calls>"),
        separator="\n",
        head=NameHead(),
        arguments=PythonArguments(),
    ),
)


def _gemma(before: str, after: str, delimiter: str) -> Spelling:
    call = Wrapper(f"{before}call:", after)
    return Spelling(call=call, head=NameHead(), arguments=GemmaArguments(delimiter))


_built_in("functiongemma", _gemma("<start_function_call>", "<end_function_call>", "<escape>"))
_built_in("gemma4", _gemma("<|tool_call>", "<tool_call|>", '<|"|>'), thinking=thinking.GEMMA)
