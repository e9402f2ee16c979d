"""Attribute values, read into the type that their attribute type declares."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from chalicelib.catalog.resources import AttributeKind, AttributeType, Value
from chalicelib.errors import Invalid

Scalar = str | bool | int | float

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
# Those that can be read only one way, unlike 01/02/2027.
_DATE_SPELLINGS = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
# As a whole number, 2.000 is two to some and two thousand to others.
_GROUPED = re.compile(r"\s*-?[1-9]\d{0,2}\.000\s*")
_LARGEST_INTEGER = 2**63 - 1
# Smaller counts of milliseconds fall in 1970 to 1973. They are far likelier seconds, spreadsheet days or 20270104.
_PLAUSIBLE_MILLIS = range(10**11, 253_402_300_800_000)


def typed_value(attribute_type: AttributeType, given: Scalar | Iterable[Scalar]) -> Value:
    read, expected = _READERS[attribute_type.kind]
    try:
        if attribute_type.kind == "MULTI_VALUE_LIST":
            items = [given] if isinstance(given, Scalar) else given
            return tuple(
                dict.fromkeys(_allowed(attribute_type, item) for cell in items for item in _parts(attribute_type, cell))
            )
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


def as_given(attribute_type: AttributeType, value: Value) -> tuple[Scalar, ...]:
    """What a command would give for a stored value."""
    if isinstance(value, tuple):
        return value
    if attribute_type.kind == "DATE" and isinstance(value, int):
        return ((_EPOCH + value * _MILLISECOND).isoformat().removesuffix("T00:00:00+00:00"),)
    return (value,)


def still_fit(attribute_type: AttributeType, values: tuple[Value, ...]) -> bool:
    """Stored values stay when their type's rules are tightened."""
    allowed = attribute_type.allowed_values
    return (
        len(values) <= (attribute_type.max_cardinality or len(values))
        and not (attribute_type.is_integer and any(isinstance(value, float) for value in values))
        and not (allowed and any(item not in allowed for value in values for item in as_given(attribute_type, value)))
    )


def without_rules(attribute_type: AttributeType) -> AttributeType:
    return replace(attribute_type, allowed_values=(), is_integer=False, max_cardinality=None)


def _text(_: AttributeType, given: Scalar) -> str:
    return str(given).lower() if isinstance(given, bool) else str(given)


def _boolean(_: AttributeType, given: Scalar) -> bool:
    return _BOOLEANS[str(given).strip().lower()]


def _number(attribute_type: AttributeType, given: Scalar) -> int | float:
    text = str(given)
    number = int(text) if text.removeprefix("-").isdecimal() else float(text)
    if not math.isfinite(number) or "_" in text or (attribute_type.is_integer and _GROUPED.fullmatch(text)):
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
        moment = _EPOCH + int(text) * _MILLISECOND
    else:
        moment = _moment(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) - _EPOCH) // _MILLISECOND


def _moment(text: str) -> datetime:
    for spelling in _DATE_SPELLINGS if text[4:5] != "-" else ():
        with suppress(ValueError):
            return datetime.strptime(text, spelling).replace(tzinfo=UTC)
    return datetime.fromisoformat(text)


def _allowed(attribute_type: AttributeType, given: Scalar) -> str:
    text = _text(attribute_type, given)
    if not attribute_type.allowed_values or text in attribute_type.allowed_values:
        return text
    (alike,) = (value for value in attribute_type.allowed_values if value.casefold() == text.strip().casefold())
    return alike


def _parts(attribute_type: AttributeType, given: Scalar) -> Iterable[Scalar]:
    """A table's cell may list several of the allowed values."""
    if isinstance(given, str) and attribute_type.allowed_values and given not in attribute_type.allowed_values:
        return re.split("[,;]", given)
    return [given]


_READERS: dict[AttributeKind, tuple[Callable[[AttributeType, Scalar], Value], str]] = {
    "STRING": (_text, "one text for each value"),
    "SCRIPT": (_text, "one text for each value"),
    "BOOLEAN": (_boolean, "true or false"),
    "NUMERIC": (_number, "a number such as 1234.5"),
    "DATE": (_date, "a date such as 2027-01-31, or milliseconds since 1970"),
    "SINGLE_VALUE_LIST": (_allowed, "one text for each value"),
    "MULTI_VALUE_LIST": (_allowed, "a list of texts"),
}
