"""A call that is being written: held at first, and let out once it is long."""

import math
from functools import partial

from gateway.generation.custom_input import CustomInputDecoder
from gateway.generation.mending import Mender, mended
from gateway.planning.lanes import at_once
from grammars.schema.checked import Schema
from grammars.schema.validation import Violation
from parsers.events import Arguments, Call, CallStart, Event


class OpenCall:
    def __init__(self, name: str, patience: float, mends: Schema | None, *, custom: bool) -> None:
        """It is let out beyond `patience` characters. Slips are mended by the schema `mends`."""
        self.name = name
        self.is_out = False
        self.has_mended = False
        self._patience = patience
        self._schema = mends
        self._mender: Mender | None = None
        self._decoder = CustomInputDecoder() if custom else None
        # As the model wrote them while it is held, and from then on as they were sent.
        self._pieces: list[str] = []
        self._length = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, text: str, passed: list[Event]) -> None:
        if self._mender:
            text = self._mender.feed(text)
        self._pieces.append(text)
        self._length += len(text)
        if self.is_out:
            self._send(text, passed)

    @property
    def is_overdue(self) -> bool:
        return not self.is_out and self._length > self._patience

    async def let_out_unless_invalid(self, passed: list[Event]) -> None:
        text = self.text
        if schema := self._schema:
            mender, text = await at_once(partial(self._begin_mending, schema))
            if mender is None:
                # Unseen, it can still be told to the model.
                self._patience = math.inf
                return
            self._mender, self._pieces = mender, [text]
        self._let_out(text, passed)

    def _begin_mending(self, schema: Schema) -> tuple[Mender | None, str]:
        """There is no mender if the call cannot become valid."""
        mender = Mender(schema.normalised.shape)
        # Before the mending, which a schema that needs the slow lane would make slow too.
        is_sound = not schema.checker.rules_out(self.text)
        text = mender.feed(self.text)
        return mender if is_sound or not schema.checker.rules_out(text) else None, text

    def check(self, schema: Schema) -> tuple[str, list[Violation]]:
        """The whole arguments, mended if that makes them valid, and what is wrong with them."""
        text = self.text
        # A grammar that holds all else still lets a free-form object repeat a key.
        violations = schema.violations(text, unique_keys=self._schema is not None)
        self.has_mended = bool(self._mender and self._mender.has_mended)
        if not violations or self.is_out or not self._schema:
            return text, violations
        better = mended(text, schema.normalised.shape)
        # Slips that were mended are not worth telling of.
        violations = violations if better == text else schema.violations(better)
        self.has_mended = not violations
        return (text if violations else better), violations

    def deliver(self, arguments: str, passed: list[Event]) -> None:
        if not self.is_out:
            self._let_out(arguments, passed)
        if self._decoder:
            arguments, rest = self._decoder.finish(arguments)
            passed += [Arguments(rest)] if rest else []
        passed.append(Call(self.name, arguments))

    def _let_out(self, text: str, passed: list[Event]) -> None:
        self.is_out = True
        passed.append(CallStart(self.name))
        self._send(text, passed)

    def _send(self, text: str, passed: list[Event]) -> None:
        if self._decoder:
            text = self._decoder.feed(text)
        if text:
            passed.append(Arguments(text))
