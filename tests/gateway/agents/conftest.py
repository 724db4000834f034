from dataclasses import replace
from pathlib import Path

import pytest

from gateway.settings.http import HttpSettings, Limits


@pytest.fixture
def stand_in(with_template):
    """The pipeline under one of this folder's templates."""
    return lambda file, name=None: with_template(file and str(Path(__file__).parent / file), name)


@pytest.fixture
def serve_on(serve, stand_in):
    def start(
        *outputs,
        chat_template=None,
        tool_call_parser=None,
        max_model_len=4096,
        keep_alive=15,
        seconds_per_token=0,
        logs_outputs=False,
    ):
        pipeline = stand_in(chat_template, tool_call_parser)
        pipeline = replace(
            pipeline,
            model=replace(pipeline.model, context_length=max_model_len),
            engine=replace(pipeline.engine, seconds_per_token=seconds_per_token),
            logs_outputs=logs_outputs,
        )
        http = HttpSettings(limits=Limits(keep_alive_seconds=keep_alive))
        return serve(*outputs, pipeline=pipeline, settings={"http": http})

    return start
