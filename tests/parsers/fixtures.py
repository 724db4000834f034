"""The calls f(a="x") and g(n=1), spelled out as each family's template or manual has them."""

import re

F, G = '{"name": "f", "arguments": {"a": "x"}}', '{"name": "g", "arguments": {"n": 1}}'
A, B = '{"a": "x"}', '{"n": 1}'
LLAMA_F, LLAMA_G = (call.replace("arguments", "parameters") for call in (F, G))
COHERE = (
    f'<|START_ACTION|>[\n    {{"tool_call_id": "0", "tool_name": "f", "parameters": {A}}},\n'
    f'    {{"tool_call_id": "1", "tool_name": "g", "parameters": {B}}}\n]<|END_ACTION|>'
)
DSML = (
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="f">\n'
    '<｜DSML｜parameter name="a" string="true">x</｜DSML｜parameter>\n</｜DSML｜invoke>\n'
    '<｜DSML｜invoke name="g">\n<｜DSML｜parameter name="n" string="false">1</｜DSML｜parameter>\n'
    "</｜DSML｜invoke>\n</｜DSML｜function_calls>"
)
QWEN = (
    "<tool_call>\n<function=f>\n<parameter=a>\nx\n</parameter>\n</function>\n</tool_call>\n"
    "<tool_call>\n<function=g>\n<parameter=n>\n1\n</parameter>\n</function>\n</tool_call>"
)
INVOKE_F = '<invoke name="f">\n<parameter name="a">x</parameter>\n</invoke>'
INVOKE_G = '<invoke name="g">\n<parameter name="n">1</parameter>\n</invoke>'
HY = (
    "<tool_calls>\n<tool_call>f<tool_sep>\n<arg_key>a</arg_key>\n<arg_value>x</arg_value>\n"
    "</tool_call>\n<tool_call>g<tool_sep>\n<arg_key>n</arg_key>\n<arg_value>1</arg_value>\n"
    "</tool_call>\n</tool_calls>"
)
K3_CALLS = (
    '<|open|>tools<|sep|><|open|>call tool="f" index="1"<|sep|>'
    '<|open|>argument key="a" type="string"<|sep|>x<|close|>argument<|sep|><|close|>call<|sep|>'
    '<|open|>call tool="g" index="2"<|sep|><|open|>argument key="n" type="number"<|sep|>1'
    "<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|><|close|>message<|sep|>"
)
INKLING_F, INKLING_G = (
    f"<|content_invoke_tool_json|>{call.replace('arguments', 'args')}<|end_message|>"
    for call in (F, G)
)


def prefixed(prefix, text):
    """The text with a prefix on the name of each tag."""
    return re.sub("(</?)", rf"\1{prefix}", text)


def atem(*invokes):
    return prefixed("atem:", "\n".join(("<function_calls>", *invokes, "</function_calls>")))


def plamo(name, arguments):
    return (
        f"<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}"
        "<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json"
        f"<|plamo:msg|>{arguments}<|plamo:end_tool_arguments:plamo|>"
        "<|plamo:end_tool_request:plamo|>"
    )


def step3(invoke):
    invoke = prefixed("steptml:", invoke)
    return f"<｜tool_call_begin｜>function<｜tool_sep｜>{invoke}<｜tool_call_end｜>"


# The first of each is what the template writes, and the rest are what models write besides.
FIXTURES = {
    "hermes": [f"<tool_call>\n{F}\n</tool_call>\n<tool_call>\n{G}\n</tool_call>"],
    "longcat": [
        f"<longcat_tool_call>\n{F}\n</longcat_tool_call>\n"
        f"<longcat_tool_call>\n{G}\n</longcat_tool_call>"
    ],
    "granite-20b-fc": [f"<function_call> {F}\n<function_call> {G}\n"],
    "internlm": [
        f"<|action_start|><|plugin|>\n{LLAMA_F}<|action_end|>"
        f"<|action_start|><|plugin|>\n{G}<|action_end|>"
    ],
    "gigachat3": [f"<|function_call|>{F}", f"<|message_sep|>\n\nfunction call<|role_sep|>\n{F}"],
    "llama3_json": [LLAMA_F, f"<|python_tag|>{LLAMA_F}; {LLAMA_G}", LLAMA_F + LLAMA_G],
    "granite": [f"<|tool_call|>[{F}, {G}]", f"<tool_call>[\n    {F},\n    {G}\n]"],
    "jamba": [f" <tool_calls>[\n    {F},\n    {G}\n]</tool_calls>"],
    "hunyuan_a13b": [f"<tool_calls>[{F}, {G}]</tool_calls>"],
    "xlam": [
        f"[{F}, {G}]",
        f"<think>Both.</think>\n[{F}, {G}]",
        f"```json\n[{F}, {G}]\n```",
        f"[TOOL_CALLS] [{F}, {G}]",
        f"<tool_call>[{F}, {G}]</tool_call>",
    ],
    "phi4_mini_json": [f"functools[{F}, {G}]"],
    "cohere_command3": [COHERE],
    "cohere_command4": [f"<|START_THINKING|>Both.<|END_THINKING|>{COHERE}"],
    "mistral": [
        f"[TOOL_CALLS]f[ARGS]{A}[TOOL_CALLS]g[ARGS]{B}",
        f"[TOOL_CALLS]f[CALL_ID]aaaaaaaa0[ARGS]{A}[TOOL_CALLS]g[CALL_ID]aaaaaaaa1[ARGS]{B}",
        f'[TOOL_CALLS] [{F[:-1]}, "id": "aaaaaaaa0"}}, {G[:-1]}, "id": "aaaaaaaa1"}}]',
        f"[TOOL_CALLS][{F}, {G}]",
    ],
    "apertus": [f'<|tools_prefix|>[{{"f": {A}}}, {{"g": {B}}}]<|tools_suffix|>'],
    "deepseek_v3": [
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{A}\n```"
        f"<｜tool▁call▁end｜>\n<｜tool▁call▁begin｜>function<｜tool▁sep｜>g\n```json\n{B}\n```"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    ],
    "deepseek_v31": [
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{A}<｜tool▁call▁end｜>"
        f"<｜tool▁call▁begin｜>g<｜tool▁sep｜>{B}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    ],
    "kimi_k2": [
        "<|tool_calls_section_begin|>"
        f"<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{A}<|tool_call_end|>"
        f"<|tool_call_begin|>functions.g:1<|tool_call_argument_begin|>{B}<|tool_call_end|>"
        "<|tool_calls_section_end|>"
    ],
    "openai": [
        f" to=functions.f<|channel|>commentary json<|message|>{A}<|call|>",
        "<|channel|>analysis<|message|>One.<|end|><|start|>assistant"
        f"<|channel|>commentary to=functions.f <|constrain|>json<|message|>{A}",
    ],
    "llm_jp": [
        f" to=functions.f<|channel|>commentary <|constrain|> json<|message|>{A}<|call|>",
        "<|channel|> analysis<|message|> Both.<|end|><|start|> assistant"
        f" to=functions.f<|channel|> commentary <|constrain|>  json<|message|> {A}<|end|>"
        "<|start|> assistant"
        f" to=functions.g<|channel|> commentary <|constrain|> json<|message|> {B}<|call|>",
    ],
    "ergo": [
        f"<ctrl3>{F}<ctrl4><ctrl3>{G}<ctrl4>",
        f"<ctrl1>Hm.<ctrl2><ctrl3>{F}<ctrl4><ctrl3>{G}<ctrl4>",
    ],
    "minimax": [f"<tool_calls>\n{F}\n{G}\n</tool_calls>"],
    "inkling": [
        f"f{INKLING_F}<|message_model|>g{INKLING_G}",
        f"<|content_thinking|>Hm.<|end_message|><|message_model|>f{INKLING_F}",
        f"<|message_model|>{INKLING_F}",
    ],
    "nemotron_json": [f"<TOOLCALL>[{F}, {G}]</TOOLCALL>"],
    "apriel": [
        f'<tool_calls>[{F[:-1]}, "id": "call_a"}}, {G[:-1]}, "id": "b"}}]</tool_calls>',
        f"Here are my reasoning steps:\nHm.\n[BEGIN FINAL RESPONSE]\n<tool_calls>[{F}]"
        "</tool_calls>\n[END FINAL RESPONSE]",
    ],
    "functionary": [f"<function=f>{A}</function><function=g>{B}</function>"],
    "plamo3": [
        f"<|plamo:begin_tool_requests:plamo|>{plamo('f', A)}{plamo('g', B)}"
        "<|plamo:end_tool_requests:plamo|>"
    ],
    "qwen3_xml": [QWEN],
    "zaya": [QWEN.replace("tool_call", "zyphra_tool_call")],
    "mimo": [QWEN.replace("\n", "")],
    "k2_horizon": [prefixed("ifm|", HY.replace("<tool_sep>", ""))],
    "hy_v3": [HY.replace(">", ":opensource>")],
    "hy_v3_preview": [HY],
    "dots": [f"<dots_function_call>\n{INVOKE_F}\n{INVOKE_G}\n</dots_function_call>"],
    "step3": [f"<｜tool_calls_begin｜>{step3(INVOKE_F)}{step3(INVOKE_G)}<｜tool_calls_end｜>"],
    "muse": [
        f" to=f<|message|>{atem(INVOKE_F)}<|eom|><|start|>assistant"
        f" to=g<|message|>{atem(INVOKE_G)}",
        f" to=self<|message|>Hm.<|eom|><|start|>assistant to=f<|message|>{atem(INVOKE_F)}",
    ],
    "minicpm5": [
        '<function name="f"><param name="a">x</param></function>\n'
        '<function name="g"><param name="n">1</param></function>',
        '<function name="f"><param name="a"><![CDATA[x]]></param></function>',
    ],
    "kimi_k3": [
        f"<|close|>response<|sep|>{K3_CALLS}",
        "<|open|>think<|sep|>Both.<|close|>think<|sep|><|open|>response<|sep|>"
        f"<|close|>response<|sep|>{K3_CALLS}",
    ],
    "minimax_m3": [
        (
            '<tool_call>\n<invoke name="f"><a>x</a></invoke>\n<invoke name="g"><n>1</n></invoke>\n'
            "</tool_call>"
        ).replace("<", "]<]minimax[>[<")
    ],
    "deepseek_v41": [DSML.replace("function_calls", "calls").replace("DSML｜", "DSML｜ ")],
    "seed_oss": [
        "<seed:tool_call>\n<function=f>\n<parameter=a>x</parameter>\n</function>\n"
        "</seed:tool_call>\n<seed:tool_call>\n<function=g>\n<parameter=n>1</parameter>\n"
        "</function>\n</seed:tool_call>"
    ],
    "glm45": [
        "<tool_call>f\n<arg_key>a</arg_key>\n<arg_value>x</arg_value>\n</tool_call>\n"
        "<tool_call>g\n<arg_key>n</arg_key>\n<arg_value>1</arg_value>\n</tool_call>"
    ],
    "glm47": [
        "<tool_call>f<arg_key>a</arg_key><arg_value>x</arg_value></tool_call>"
        "<tool_call>g<arg_key>n</arg_key><arg_value>1</arg_value></tool_call>"
    ],
    "minimax_m2": [
        '<minimax:tool_call>\n<invoke name="f">\n<parameter name="a">x</parameter>\n</invoke>\n'
        '<invoke name="g">\n<parameter name="n">1</parameter>\n</invoke>\n</minimax:tool_call>'
    ],
    "deepseek_v32": [f"\n\n{DSML}"],
    "deepseek_v4": [f"\n\n{DSML.replace('function_calls', 'tool_calls')}"],
    "pythonic": ['[f(a="x"), g(n=1)]'],
    "llama4_pythonic": ['<|python_start|>[f(a="x"), g(n=1)]<|python_end|>', '[f(a="x"), g(n=1)]'],
    "lfm2": ["<|tool_call_start|>[f(a='x'), g(n=1)]<|tool_call_end|>"],
    "olmo3": ['<function_calls>f(a="x")\ng(n=1)</function_calls>'],
    "functiongemma": [
        "<start_function_call>call:f{a:<escape>x<escape>}<end_function_call>"
        "<start_function_call>call:g{n:1}<end_function_call>"
    ],
    "gemma4": ['<|tool_call>call:f{a:<|"|>x<|"|>}<tool_call|><|tool_call>call:g{n:1}<tool_call|>'],
}
