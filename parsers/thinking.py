"""The ways of marking reasoning that callgate knows, under vLLM's names for them."""

from dataclasses import dataclass

from parsers.description import Thinking, Wrapper

NO_THINKING = Thinking()

_THINK_TAGS = Wrapper("<think>", "</think>")

THINK = Thinking(
    (
        *("qwen3", "deepseek_r1", "deepseek_v3", "deepseek_v4", "glm45", "glm47", "kimi_k2"),
        *("minimax_m2", "olmo3", "holo2", "mimo", "nemotron_v3", "step3", "step3p5"),
        *("deepseek_v41", "granite_thinking_parser", "minimax_m2_append_think"),
    ),
    (_THINK_TAGS,),
)
MISTRAL = Thinking(("mistral",), (Wrapper("[THINK]", "[/THINK]"), _THINK_TAGS))
GRANITE = Thinking(
    ("granite",),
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
HARMONY = Thinking(
    ("openai_gptoss",),
    (Wrapper("<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),),
    answer=Wrapper("<|channel|>final<|message|>"),
    recurs=True,
)
APERTUS = Thinking(("apertus",), (Wrapper("<|inner_prefix|>", "<|inner_suffix|>"),))
SEED = Thinking(("seed_oss",), (Wrapper("<seed:think>", "</seed:think>"),))
GEMMA = Thinking(("gemma4",), (Wrapper("<|channel>thought\n", "<channel|>"),))
LONGCAT = Thinking(("longcat",), (Wrapper("<longcat_think>", "</longcat_think>"),))

THINKING: dict[str, Thinking] = {
    name: thinking
    for thinking in (
        *(THINK, MISTRAL, GRANITE, HUNYUAN, COHERE_3, COHERE_4),
        *(HARMONY, APERTUS, SEED, GEMMA, LONGCAT),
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
