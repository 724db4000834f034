"""How JSON spells values and strings."""

import json
import re
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

# Unlike `json.dumps` with an option, this makes no new encoder for each value.
to_json: Callable[[object], str] = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def escaped(text: str) -> str:
    """The text as it stands between the quotes of a JSON string."""
    return json.encoder.encode_basestring(text)[1:-1]


def string_run(stops: str = "") -> re.Pattern[str]:
    """A string's text as far as it is valid JSON, in whole escapes, and up to any of `stops`."""
    return re.compile(rf'(?:[^"\\\x00-\x1f{stops}]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*+')


STRING_RUN = string_run()
# An escape of JSON's or Python's, to which the end of the text came too soon.
UNFINISHED_ESCAPE = re.compile(r"\\(?:[xuU][0-9a-fA-F]{0,7}|[0-7]{0,2})\Z")
