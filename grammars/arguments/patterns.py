"""Automata as rules over a string's spelling, so that escapes count as characters.

Each rule is followed by the rule for the rest of the string. xgrammar works out in advance which
tokens fit such a chain, whereas with nested rules it would try them all at every step.
"""

from collections.abc import Collection

from grammars import characters
from grammars.characters import Characters, Encoding, Raw
from grammars.languages import lark_automata
from grammars.languages.automaton import Automaton, State
from grammars.rules import EMPTY, Rules, rule_name


class AutomatonRules:
    def __init__(self, rules: Rules, encoding: Encoding) -> None:
        # Whether all that the rules admit fits the automata, and is read back as it was meant.
        self.is_exact = True
        self._rules = rules
        self._encoding = encoding

    def whole(self, automaton: Automaton) -> str:
        """The string up to its end.

        A model that wants to stop inside an endless loop would go round it for ever. So it may
        stop, and validation tells it what the string lacks.
        """
        stops = {n for n, state in automaton.states.items() if state.is_in_loop}
        self.is_exact &= all(automaton.states[number].is_final for number in stops)
        return self._chain(automaton, rule_name(f"{self._encoding} {automaton}"), stops)

    def lark(self, ebnf: str) -> str | None:
        if (automata := lark_automata(ebnf)) is None:
            return None
        prefix = rule_name(f"{self._encoding} {ebnf}")
        for name, automaton in automata.items():
            self._chain(automaton, prefix, (), name)
        return f"{prefix}__0"

    def _chain(
        self, automaton: Automaton, prefix: str, stops: Collection[int], inner: str = ""
    ) -> str:
        """An `inner` chain is a rule that others call, and does not end the string."""
        rules, encoding = self._rules, self._encoding
        self.is_exact &= automaton.is_exact
        end, ahead = (EMPTY, "") if inner else (encoding.end, encoding.ahead)
        own = f"{prefix}_{inner}_"
        for number, state in automaton.states.items():
            if automaton.admits_anything(number) and not inner:
                rules.define(f"{own}{number}", encoding.anything(rules))
                continue
            ways = [end] if state.is_final or number in stops else []
            for symbol, then in state.moves:
                if isinstance(symbol, str):
                    ways.append(f"{prefix}_{symbol}_0 {own}{then}")
                else:
                    ways += self._step(symbol, f"{own}{then}", inner)
            rules.define(f"{own}{number}", " | ".join(ways) + ahead, _cost(state))
        return f"{own}0"

    def _step(self, allowed: Characters, then: str, inner: str) -> list[str]:
        rules, encoding = self._rules, self._encoding
        if isinstance(encoding, Raw) and characters.has(allowed, first := encoding.endings[0][0]):
            # The grammar could take the closing marker for part of the text.
            self.is_exact = False
            if characters.has(allowed, encoding.endings[0][1]) and not inner:
                others = characters.without(allowed, characters.of(first))
                return [*encoding.step(rules, others, then), encoding.from_false_ending(rules)]
        return encoding.step(rules, allowed, then)


def _cost(state: State) -> float:
    return sum(characters.cost(symbol) for symbol, _ in state.moves if not isinstance(symbol, str))
