import pytest

from gateway.drafting.vocabulary import Vocabulary


@pytest.fixture(scope="session")
def vocabulary(pipeline):
    return Vocabulary(pipeline.planner.prompts.tokenizer)
