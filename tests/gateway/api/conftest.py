import pytest


@pytest.fixture
def prompt_of(granite):
    """The text of the last prompt that a gateway's engine was given."""
    return lambda gateway: granite.decode(gateway.jobs[-1].prompt)
