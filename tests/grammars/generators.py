"""Seeded patterns, Lark grammars and schemas, made to be as dear as small inputs can be."""

_ATOMS = ("a", "b", "1", " ", ".", "[ab]", "[^a]", r"\d", r"\w", r"\S", "")
_CONDITIONS = ("(?=a)", "(?!b)", r"\b", r"\p{L}", r"(a)\1", "(?<=a)")
_APPLICATORS = ("not", "if", "then", "else", "items", "contains", "propertyNames")


def _chain(length, body):
    return "".join(f"T{n}: {body.format(n + 1)}\n" for n in range(length)) + f'T{length}: "a"'


DEAR_LARK = {
    "ambiguous": "start: s\ns: s s | /[a-z ]/",
    "nested counts": "start: a~1..999\na: b~0..999\nb: c~0..999\nc: /[a-z]/?",
    "a chain of 50,000": "start: T0\n" + _chain(50_000, "T{0}"),
    "doubling": 'start: r\nr[suffix="x"]: T0\n' + _chain(40, "T{0} T{0}"),
}


def doubling_references():
    """Each of 40 definitions applies the next one twice."""
    twice = [{"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)]
    definitions = {str(n): schema for n, schema in enumerate([*twice, {"minLength": 1}])}
    return {"propertyNames": {"$ref": "#/$defs/0"}, "$defs": definitions}


def some_count(generator, most):
    least = generator.choice([0, 0, 1, generator.randint(0, most)])
    return least, generator.choice([least, least + 1, generator.randint(least, most + 1)])


def some_pattern(generator, depth, most, *, is_regular=True):
    def part(depth):
        if depth == 0:
            return generator.choice(_ATOMS + ("^", "$") + (() if is_regular else _CONDITIONS))
        parts = [part(generator.randrange(depth)) for _ in range(generator.randint(1, 3))]
        counted = "{{{},{}}}".format(*some_count(generator, most))
        repeat = generator.choice(["", "", "*", "+", "?", counted, counted])
        return f"(?:{generator.choice(['', '', '|']).join(parts)}){repeat}"

    return generator.choice(["{}", "^{}", "^{}$", "^{}$"]).format(part(depth))


def some_lark(generator):
    count, most = generator.choice([1, 3, 8, 40]), generator.choice([3, 30, 999])

    def item(rule):
        name = f"r{generator.choice([min(rule + 1, count), generator.randint(0, count)])}"
        leaf = generator.choice(['"a"', '" "', '"("', '")"', "/[a-z]+/", "/[a-z ]/", "/.*/"])
        counted = "~{}..{}".format(*some_count(generator, most))
        return generator.choice([name, leaf]) + generator.choice(
            ["", "", "", "*", "+", "?", counted]
        )

    def body(rule):
        ways = (range(generator.randint(1, 3)) for _ in range(generator.randint(1, 3)))
        return " | ".join(" ".join(item(rule) for _ in way) for way in ways)

    rules = [f"r{rule}: {body(rule)}" for rule in range(count)]
    ignoring = ['%ignore " "'] * (generator.random() < 0.2)
    return "\n".join(["start: r0", *rules, f"r{count}: /[a-z]/", *ignoring])


def some_schema(generator):
    count, width = generator.choice([1, 4, 40]), generator.choice([2, 2, 6, 250])

    def leaf():
        limit = generator.choice([1, 40, 9999])
        pattern = some_pattern(generator, 4, limit, is_regular=False)
        return generator.choice(
            [
                {"type": "string", "pattern": pattern},
                {"type": "string", "minLength": generator.randrange(3), "maxLength": limit + 2},
                {"type": "string"},
                {"type": "number", "multipleOf": 0.01, "minimum": 0, "maximum": limit},
                {"enum": list(range(limit * generator.choice([1, 5])))},
            ]
        )

    def node(at, depth):
        if depth == 0:
            target = generator.choice([at + 1] * 9 + [generator.randint(0, count)])
            return {"$ref": f"#/$defs/{target}"} if generator.random() < 0.8 else leaf()
        parts = [node(at, generator.randrange(depth)) for _ in range(2)]
        many = (parts * width)[:width]
        return generator.choice(
            [
                {generator.choice(["allOf", "anyOf", "oneOf"]): many},
                dict(zip(generator.sample(_APPLICATORS, 2), parts, strict=True)),
                {"type": "array", "items": parts[0], "maxItems": width, "uniqueItems": True},
                {"properties": {f"k{n}": part for n, part in enumerate(many)}},
                {"anyOf": parts, "unevaluatedProperties": parts[0], "required": ["k0"]},
            ]
        )

    definitions = {str(at): node(at, 2 if width < 10 else 1) for at in range(count)}
    definitions[str(count)] = leaf()
    value = {"$ref": "#/$defs/0"}
    return {"type": "object", "properties": {"a": value}, "required": ["a"], "$defs": definitions}
