"""Finding what a `$ref` refers to within its own document."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from grammars.schema.walk import InvalidSchema, Part, subschemas

_OLD_DRAFT = re.compile(r"https?://json-schema\.org/draft-0([467])/schema#?")


class References:
    def __init__(self, root: Any) -> None:
        self._root = Part("#", root)
        draft = _OLD_DRAFT.fullmatch(str(root.get("$schema", "")))
        # Up to draft 7, whatever stands beside a `$ref` means nothing.
        self.hide_siblings = draft is not None
        self._id_keyword = "id" if draft and draft[1] == "4" else "$id"

    def target(self, part: Part) -> Part:
        reference, (bases, places) = part.schema["$ref"], self._index
        try:
            address = _joined(_base(bases, part.path), reference)
            document, _, pointer = address.partition("#")
            if pointer[:1] not in ("", "/"):
                return places[address]
            return places[document].at(unquote(pointer))
        except LookupError:
            problem = f"the reference {reference!r} leads to nothing in this schema"
            raise InvalidSchema(f"{part.path}/$ref", problem) from None

    @cached_property
    def _index(self) -> tuple[dict[str, str], dict[str, Part]]:
        """The address of each schema that has its own, by path, and the schema at each address."""
        bases, places = {"#": ""}, {"": self._root}
        for part in subschemas(self._root.schema):
            if isinstance(id := part.schema.get(self._id_keyword), str):
                address = _joined(_base(bases, part.path), id)
                bases[part.path] = address.partition("#")[0]
                places.setdefault(address.removesuffix("#"), part)
            for keyword in ("$anchor", "$dynamicAnchor"):
                if isinstance(name := part.schema.get(keyword), str):
                    places[f"{_base(bases, part.path)}#{name}"] = part
        return bases, places


def _base(bases: dict[str, str], path: str) -> str:
    while path not in bases:
        path = path.rpartition("/")[0]
    return bases[path]


def _joined(base: str, reference: str) -> str:
    # `urljoin` would drop a base such as `urn:x`.
    return base + reference if reference[:1] in ("#", "") else urljoin(base, reference)
