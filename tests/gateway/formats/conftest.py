from dataclasses import replace

import pytest

from gateway.family import choose_family
from gateway.prompt.adapt import Adapter
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from parsers.formats import FORMATS


@pytest.fixture
def with_template(pipeline, granite):
    """Granite's pipeline under another template, without loading the tokenizer again."""

    def build(source, name=None, reasoning=None, reference=granite):
        template = ChatTemplate(reference, source)
        family = choose_family(template, name, reasoning)
        habits = Probe(template).habits(None if family.foreign else family.format)
        adapter = Adapter(habits, family.format, family.thinking)
        prompts = replace(pipeline.prompts, template=template, adapter=adapter)
        return replace(pipeline, family=family, prompts=prompts)

    return build


@pytest.fixture(autouse=True)
def _formats_restored():
    before = dict(FORMATS)
    yield
    FORMATS.clear()
    FORMATS.update(before)
