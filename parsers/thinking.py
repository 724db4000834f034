"""The ways of marking reasoning that callgate knows, under vLLM's names for them."""

from dataclasses import dataclass

from parsers.description import Thinking, Wrapper

NO_THINKING = Thinking()

_THINK_TAGS = Wrapper("<think>", "</think>")


def _between(names: str, *tags: str) -> Thinking:
    return Thinking(tuple(names.split()), tuple(Wrapper(f"<{t}>", f"</{t}>") for t in tags))


THINK = Thinking(
    (
        *("qwen3", "deepseek_r1", "deepseek_v3", "deepseek_v4", "glm45", "glm47", "kimi_k2"),
        *("minimax_m2", "olmo3", "holo2", "mimo", "nemotron_v3", "step3", "step3p5"),
        *("deepseek_v41", "granite_thinking_parser", "minimax_m2_append_think"),
        *("ling3", "minicpmv", "poolside_v1", "qwen4", "ripple", "step5", "zaya"),
    ),
    (_THINK_TAGS,),
)
MISTRAL = Thinking(("mistral",), (Wrapper("[THINK]", "[/THINK]"), _THINK_TAGS))
GRANITE = Thinking(
    ("granite", "ernie45"),
    (
        _THINK_TAGS,
        *(
            Wrapper(f"{first} my thought process:", f"{then} my response:")
            for first in ("Here is", "Here's")
            for then in ("Here is", "Here's")
        ),
    ),
    answer=Wrapper("<response>", "</response>"),
)
HUNYUAN = Thinking(
    ("hunyuan_a13b",),
    (_THINK_TAGS,),
    answer=Wrapper("<answer>", "</answer>"),
    answer_wraps_calls=True,
)
_COHERE_PLAN = (Wrapper("<|START_THINKING|>", "<|END_THINKING|>"),)
COHERE_3 = Thinking(
    ("cohere_command3",), _COHERE_PLAN, answer=Wrapper("<|START_RESPONSE|>", "<|END_RESPONSE|>")
)
COHERE_4 = Thinking(
    ("cohere_command4",), _COHERE_PLAN, answer=Wrapper("<|START_TEXT|>", "<|END_TEXT|>")
)
HARMONY, LLM_JP = (
    Thinking(
        ("openai_gptoss",),
        (Wrapper(f"<|channel|>{space}analysis<|message|>", f"<|end|><|start|>{space}assistant"),),
        answer=Wrapper(f"<|channel|>{space}final<|message|>"),
        recurs=True,
    )
    for space in ("", " ")
)
MUSE = Thinking(
    ("muse", "musespark", "muse_glimmer"),
    (
        Wrapper(" to=self<|message|>", "<|eom|><|start|>assistant"),
        Wrapper(" to=self<|message|>", "to=user<|message|>"),
    ),
    answer=Wrapper("to=user<|message|>"),
    recurs=True,
)
INKLING = Thinking(
    ("inkling",),
    tuple(
        Wrapper(f"{start}<|content_thinking|>", "<|end_message|><|message_model|>")
        for start in ("", "<|message_model|>")
    ),
    answer=Wrapper("<|content_text|>", "<|end_message|>"),
    recurs=True,
)
KIMI_K3 = Thinking(
    ("kimi_k3",),
    (
        Wrapper("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
        Wrapper("<|open|>think<|sep|>", "<|open|>response<|sep|>"),
    ),
    answer=Wrapper("<|open|>response<|sep|>", "<|close|>response<|sep|><|close|>message<|sep|>"),
)
APRIEL = Thinking(
    ("apriel",),
    (Wrapper("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),),
    answer=Wrapper("[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]"),
    answer_wraps_calls=True,
)
APERTUS = Thinking(("apertus",), (Wrapper("<|inner_prefix|>", "<|inner_suffix|>"),))
SEED = _between("seed_oss", "seed:think")
GEMMA = Thinking(
    ("gemma4",), (Wrapper("<|channel>thought\n", "<channel|>"), Wrapper("<|channel>", "<channel|>"))
)
LONGCAT = _between("longcat", "longcat_think")
MINIMAX_M3 = _between("minimax_m3", "mm:think")
HY = _between("hy_v3", "think:opensource", "think")
K2_HORIZON = _between("k2_horizon", "ifm|think", "ifm|think_fast", "ifm|think_faster")
ERGO = Thinking(("ergo",), (Wrapper("<ctrl1>", "<ctrl2>"),), recurs=True)
PLAMO = Thinking(
    ("plamo3",), (Wrapper("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),)
)

THINKING: dict[str, Thinking] = {
    name: thinking
    for thinking in (
        *(THINK, MISTRAL, GRANITE, HUNYUAN, COHERE_3, COHERE_4),
        *(HARMONY, APERTUS, SEED, GEMMA, LONGCAT, MUSE, INKLING, KIMI_K3, APRIEL),
        *(MINIMAX_M3, HY, K2_HORIZON, ERGO, PLAMO),
    )
    for name in thinking.names
}


@dataclass(frozen=True)
class TurnStart:
    """Where the prompt leaves the model. Reader and grammar both start from here."""

    thinking: Thinking = NO_THINKING
    # The marker with which the prompt has opened reasoning, if it has.
    opened: str = ""
    # Whether the prompt has already closed it.
    closed: bool = False

    @property
    def openers(self) -> tuple[str, ...]:
        """The markers with which the model may begin to reason."""
        if self.opened or self.closed:
            return ()
        return tuple(dict.fromkeys(wrapper.open.strip() for wrapper in self.thinking.spellings))

    def closers(self, opener: str) -> tuple[str, ...]:
        return tuple(w.close.strip() for w in self.thinking.spellings if w.open.strip() == opener)


def turn_start(thinking: Thinking, prompt_ending: str) -> TurnStart:
    ending = prompt_ending.rstrip()
    for wrapper in thinking.spellings:
        if ending.endswith(wrapper.open.strip()):
            return TurnStart(thinking, opened=wrapper.open.strip())
        if ending.endswith(wrapper.close.strip()) and not thinking.recurs:
            return TurnStart(thinking, closed=True)
    return TurnStart(thinking)
