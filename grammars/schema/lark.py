"""A custom tool's Lark grammar, read and matched by xgrammar.

xgrammar is imported late, since it brings torch along, which `callgate parse` does without.
"""


def lark_to_ebnf(definition: str) -> str:
    import xgrammar

    try:
        return str(xgrammar.Grammar.from_lark(definition))
    except RuntimeError as error:
        # The message starts with a time and a place in xgrammar's source.
        raise ValueError(str(error).split(": ", 1)[-1].strip()) from error


def fits_grammar(ebnf: str, text: str) -> bool:
    import xgrammar

    no_tokens = xgrammar.TokenizerInfo(["end"], stop_token_ids=[0])
    compiled = xgrammar.GrammarCompiler(no_tokens, max_threads=1).compile_grammar(ebnf)
    matcher = xgrammar.GrammarMatcher(compiled)
    return bool(matcher.accept_string(text) and matcher.is_completed())
