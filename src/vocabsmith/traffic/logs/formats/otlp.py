"""Read OpenTelemetry's spans and log records, from OTLP's JSON or as the SDKs print them, in one plain form."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from vocabsmith.traffic.logs.entries import nested_value, plain_keys
from vocabsmith.traffic.logs.formats.chat_shapes import label_in
from vocabsmith.traffic.logs.messages import parse_embedded_json

# A batch has resources, these have scopes, and those the items. Protobuf's JSON allows two spellings of each key.
_ROUTES = (("resourcespans", "scopespans", "spans"), ("resourcelogs", "scopelogs", "logrecords"))
BATCH_KEYS = (
    *("resourcespans", "resourcelogs", "resourcemetrics"),
    *("resource_spans", "resource_logs", "resource_metrics"),
)
_TIME_KEYS = (
    "starttimeunixnano",
    "starttime",
    "timeunixnano",
    "timestamp",
    "observedtimeunixnano",
    "observedtimestamp",
)
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


@dataclass(slots=True, kw_only=True)
class TelemetryItem:
    """A span, or an event of one. The event may be inside the span, or a log record of its own."""

    attributes: dict[str, Any]
    span_id: str | None = None  # With the id of its trace.
    parent_id: str | None = None
    event_name: str | None = None  # None for a span.
    body: Any = None
    time_field: str = ""
    time: Any = None  # As it was logged.
    failed: bool = False
    dropped_attributes: bool = False


def items_in_batch(batch: Mapping[str, Any]) -> list[Any]:
    """Return the spans and log records of an OTLP batch."""
    return [
        item
        for resources, scopes, items in _ROUTES
        for resource in _list_at(batch, resources)
        for scope in _list_at(resource, scopes)
        for item in _list_at(scope, items)
    ]


def read_item(raw: Any) -> TelemetryItem:
    """Read a span or a log record. What has the wrong type counts as missing."""
    fields = _bare_keys(raw)
    attributes = plain_attributes(fields.get("attributes"))
    context = _bare_keys(fields.get("context") or fields.get("spancontext")) or fields
    parent_id = fields.get("parentspanid") or fields.get("parentid")
    status = _bare_keys(fields.get("status"))
    time_field = next((key for key in _TIME_KEYS if fields.get(key) not in (None, "", 0, "0")), "")
    event_name = label_in(fields.get("eventname")) or label_in(attributes.get("event.name"))
    if event_name is None and "body" in fields:
        event_name = ""
    return TelemetryItem(
        attributes=attributes,
        span_id=_whole_id(context, context.get("spanid")),
        parent_id=_whole_id(context, parent_id),
        event_name=event_name,
        body=_plain_value(fields.get("body")),
        time_field=next((str(key) for key in raw if _bare_key(key) == time_field), "") if time_field else "",
        time=fields.get(time_field),
        failed=status.get("code", status.get("statuscode")) in _ERROR_CODES or "error.type" in attributes,
        dropped_attributes=fields.get("droppedattributescount") not in (None, 0),
    )


def events_in(span: Any) -> Iterator[TelemetryItem]:
    """Yield the events that are written inside a span."""
    for raw in _list_at(span, "events"):
        event = read_item(raw)
        event.event_name = label_in(nested_value(raw, "name")) or ""
        yield event


def plain_attributes(attributes: Any) -> dict[str, Any]:
    """Return attributes as a dict. OTLP has them as `[{"key": "a", "value": {"intValue": "1"}}]`."""
    attributes = parse_embedded_json(attributes)
    if isinstance(attributes, Mapping):
        return {str(key): value for key, value in attributes.items() if value is not None}
    if not isinstance(attributes, list):
        return {}
    return {str(nested_value(pair, "key")): _plain_value(nested_value(pair, "value")) for pair in attributes}


def _whole_id(context: Mapping[str, Any], span_id: Any) -> str | None:
    """Return a span's id with that of its trace. An id of zeros is none."""
    return f"{context.get('traceid')} {span_id}" if label_in(span_id) and span_id.strip("0x") else None


def _plain_value(value: Any) -> Any:
    """Unwrap one of OTLP's typed values. Any other comes back as it is."""
    if not isinstance(value, Mapping) or len(value) > 1:
        return value
    if not value:
        return None
    ((key, inner),) = value.items()
    kind = _bare_key(key)
    if kind == "arrayvalue":
        return [_plain_value(item) for item in _list_at(inner, "values")]
    if kind == "kvlistvalue":
        return plain_attributes(_list_at(inner, "values"))
    if kind == "intvalue" and isinstance(inner, str):
        with contextlib.suppress(ValueError):
            return int(inner)
    return inner if kind in ("stringvalue", "boolvalue", "intvalue", "doublevalue", "bytesvalue") else value


def _bare_key(key: Any) -> str:
    return str(key).lower().replace("_", "")


def _bare_keys(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return {}
    return {_bare_key(key): inner for key, inner in plain_keys(value).items()}


def _list_at(holder: Any, key: str) -> list[Any]:
    value = _bare_keys(holder).get(key)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
