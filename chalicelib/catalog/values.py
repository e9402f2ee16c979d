"""Attribute values, read into the type that their attribute type declares."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from chalicelib.catalog.resources import AttributeKind, AttributeType, Value
from chalicelib.errors import Invalid

Scalar = str | bool | int | float

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LARGEST_INTEGER = 2**63 - 1
# Smaller counts of milliseconds fall in 1970 to 1973. They are far likelier seconds, spreadsheet days or 20270104.
_PLAUSIBLE_MILLIS = range(10**11, 253_402_300_800_000)


def typed_value(attribute_type: AttributeType, given: Scalar | Iterable[Scalar]) -> Value:
    read, expected = _READERS[attribute_type.kind]
    try:
        if attribute_type.kind == "MULTI_VALUE_LIST":
            items = [given] if isinstance(given, Scalar) else given
            return tuple(dict.fromkeys(_allowed(attribute_type, item) for item in items))
        if not isinstance(given, Scalar):
            raise ValueError
        value = read(attribute_type, given)
    except (ValueError, KeyError, OverflowError):
        if attribute_type.is_integer:
            expected = "a whole number"
        elif attribute_type.allowed_values:
            expected = "one of " + ", ".join(attribute_type.allowed_values[:20])
        raise Invalid(f"Attribute {attribute_type.name!r} takes {expected}, not {str(given)[:80]!r}.") from None
    return value


def _text(_: AttributeType, given: Scalar) -> str:
    return str(given).lower() if isinstance(given, bool) else str(given)


def _boolean(_: AttributeType, given: Scalar) -> bool:
    return _BOOLEANS[str(given).strip().lower()]


def _number(attribute_type: AttributeType, given: Scalar) -> int | float:
    text = str(given)
    number = int(text) if text.isdecimal() else float(text)
    if not math.isfinite(number) or "_" in text:
        raise ValueError
    if number == int(number) and abs(number) <= _LARGEST_INTEGER:
        return int(number)
    if attribute_type.is_integer:
        raise ValueError
    return float(number)


def _date(_: AttributeType, given: Scalar) -> int:
    text = str(given).strip()
    if text.lstrip("-").isdecimal() and len(text) != len("20270104"):
        if abs(int(text)) not in _PLAUSIBLE_MILLIS and int(text) % 86_400_000:
            raise ValueError
        return int(text)
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _allowed(attribute_type: AttributeType, given: Scalar) -> str:
    text = _text(attribute_type, given)
    if attribute_type.allowed_values and text not in attribute_type.allowed_values:
        raise ValueError
    return text


_READERS: dict[AttributeKind, tuple[Callable[[AttributeType, Scalar], Value], str]] = {
    "STRING": (_text, "one text for each value"),
    "SCRIPT": (_text, "one text for each value"),
    "BOOLEAN": (_boolean, "true or false"),
    "NUMERIC": (_number, "a number such as 1234.5"),
    "DATE": (_date, "a date such as 2027-01-31, or milliseconds since 1970"),
    "SINGLE_VALUE_LIST": (_allowed, "one text for each value"),
    "MULTI_VALUE_LIST": (_allowed, "a list of texts"),
}
