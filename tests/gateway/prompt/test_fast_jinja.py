"""The short cuts give exactly what Jinja's own sandbox gives."""

import pytest
from jinja2.exceptions import SecurityError
from transformers.utils.chat_template_utils import render_jinja_template

from gateway.prompt.fast_jinja import compile_template

MESSAGES = [{"role": "user", "content": "é", "items": 1, "_hidden": 2}, {"role": None}]


@pytest.mark.parametrize(
    "source",
    [
        "{% for m in messages %}{{ m.role }}{{ m.nothing is defined }}{{ m._hidden }}{% endfor %}",
        "{% for m in messages %}{{ loop.previtem }}{{ loop.last }}{{ loop.revindex }}{% endfor %}",
        "{% for k, v in messages[0].items() %}{{ messages[1].get(k, v) | tojson }}{% endfor %}",
        "{% for m in messages %}{% set n = namespace(a=m) %}{{ n }}{{ n.a }}{{ n.b }}{% endfor %}",
        "  {% generation %}\n{{ strftime_now('%%') }}{% endgeneration %}{{ messages[0].pop }}",
        "{% set n = namespace({'a': 1}, self=2) %}{% set n.a = n.a + n.self %}{{ n['a'] }}",
        "{% set n = namespace() %}{% set n.items %}x{% endset %}{{ n.items }}{{ n is mapping }}",
        "{% for m in messages if m.role %}{{ {'a': m}.a.content.strip().upper() }}{% endfor %}",
        "{% macro f(m, end='.') %}{{ m.role }}{{ end }}{{ caller() if caller }}{% endmacro %}"
        "{% for m in messages %}{{ f(m) }}{% call f(m, end='!') %}<{% endcall %}{% endfor %}",
    ],
)
def test_templates_render_as_in_transformers(source):
    (expected,), _ = render_jinja_template([MESSAGES], chat_template=source)
    assert compile_template(source).render(messages=MESSAGES) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "messages[0].__class__.__mro__",
        "messages[0].get.__self__.clear()",
        "messages[0].pop('role')",
        "messages.append(1)",
        "namespace(a=1).__dict__.keys()",
        "namespace(__class__=1)",
        "'{0.__class__.__mro__}'.strip().format(1)",
        "namespace(a='{0.__class__.__mro__}').a.format(1)",
    ],
)
def test_the_sandbox_still_holds(expression):
    with pytest.raises(SecurityError):
        compile_template(f"{{{{ {expression} }}}}").render(messages=MESSAGES)


def test_a_template_cannot_set_a_namespaces_internals():
    with pytest.raises(SecurityError):
        compile_template("{% set n = namespace() %}{% set n.__dict__ = messages[0] %}")
