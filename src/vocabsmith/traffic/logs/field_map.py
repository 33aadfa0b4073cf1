"""Find a record's fields where the user says that they are, with --map."""

from collections.abc import Iterable, Mapping
from typing import Any

from vocabsmith.common.errors import VocabsmithError
from vocabsmith.inputs.fields import plain_name
from vocabsmith.traffic.logs.messages import parse_embedded_json
from vocabsmith.traffic.logs.options import MESSAGE_FIELDS, ROLES


def value_at(holder: Any, path: str) -> Any:
    """Return the value at a path such as "response.choices.0.text", or None. Case does not matter.

    A step may go into JSON in a string, a number counts in a list (-1 is the last), and a key may have dots of its own.
    """
    holder = parse_embedded_json(holder)
    if isinstance(holder, list):
        step, _, rest = path.partition(".")
        try:
            value = holder[int(step)]
        except (ValueError, IndexError):
            return None
        return value_at(value, rest) if rest else value
    if not isinstance(holder, Mapping):
        return None
    path = plain_name(path)
    for key, value in holder.items():
        name = plain_name(key)
        if path == name and value is not None:
            return value
        if path.startswith(f"{name}.") and (inner := value_at(value, path[len(name) + 1 :])) is not None:
            return inner
    return None


class FieldMap:
    """The paths of --map by name. It remembers which were ever found, so that a misspelt one is an error."""

    def __init__(self, pairs: Iterable[str] = ()) -> None:
        self.paths = dict(pair.split("=", 1) for pair in pairs)
        self.found: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.paths

    def find(self, name: str, *holders: Any) -> Any:
        """Return a mapped field's value in the first holder that has it. None if it is missing, or is to be ignored."""
        path = self.paths.get(name)
        if not path:
            return None
        for holder in holders:
            value = value_at(holder, path)
            if value is not None:
                self.found.add(name)
                return value
        return None

    def message(self, raw: dict[str, Any]) -> dict[str, Any]:
        """Return a message with its role and its content under those keys, and its role by our word for it."""
        message = dict(raw)
        mapped = {name: value for name in MESSAGE_FIELDS if (value := self.find(name, raw)) is not None}
        for name in mapped:
            message.pop(plain_name(self.paths[name]), None)
        message |= mapped
        logged_role = plain_name(message.get("role", message.get("from")))
        for role in ROLES:
            if role in self.paths and plain_name(self.paths[role]) == logged_role:
                self.found.add(role)
                message["role"] = role
        return message

    def check_all_found(self, trace_name: str) -> None:
        """Refuse a path that led to nothing in the whole trace."""
        for name, path in self.paths.items():
            if path and name not in self.found:
                holder = "message" if name in (*MESSAGE_FIELDS, *ROLES) else "record"
                raise VocabsmithError(
                    f"{trace_name}: no {holder} has {path!r}, which --map gives for {name}. Check its spelling."
                )
