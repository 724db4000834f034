"""`--enable-log-outputs`: what the model wrote, as a record that `callgate parse` replays."""

import json
import logging

from gateway.logs import OUTPUT_LEAD
from gateway.model.dialect import Dialect
from gateway.output import FinishReason
from gateway.planning.planner import Turn
from parsers.thinking import turn_start

logger = logging.getLogger(__name__)


def log_output(turn: Turn, dialect: Dialect, output: str, finish: FinishReason | None) -> None:
    """Without a `finish`, an error or the client's leaving has cut the output."""
    format, plan, thinking = turn.contract.format, turn.contract.plan, dialect.thinking
    is_formats_own = bool(format and thinking == format.thinking)
    record = {
        "format": format.names[0] if format and format.names else dialect.description,
        "output": output,
        "finish": finish or "length",
        "reasoning": is_formats_own or next(iter(thinking.names), False),
        "opened": turn_start(thinking, turn.ending).opened,
        "any_name": plan.open_names,
        "tools": [{"name": tool.name, "parameters": tool.schema} for tool in plan.callable_tools],
    }
    logger.info("%s%s", OUTPUT_LEAD, json.dumps(record))
