"""The Core API's attributes: each value of an asset, with an id.

Values are stored without ids. An id made from a value's place would pass to its neighbour when one is deleted, and a
script that deletes several would hit the wrong ones. So where a type can hold several, the id is made from the value.
"""

from dataclasses import dataclass

from xxhash import xxh3_64_hexdigest

from chalicelib.catalog.ids import member_id
from chalicelib.catalog.metamodel import Metamodel
from chalicelib.catalog.resources import Asset, AttributeType, ComplexRelation, Stored, Value
from chalicelib.errors import NotFound

# Of an id's last 12 digits, these stand for the value and the rest for the type.
_VALUE_DIGITS = 7


@dataclass(frozen=True)
class Attribute:
    holder: Asset | ComplexRelation
    type: str
    value: Value


def attribute_id(metamodel: Metamodel, resource_id: str, type_id: str, value: Value) -> str:
    entry = metamodel.types.get(type_id)
    of_type = member_id(resource_id, f"attribute{type_id}")
    if isinstance(entry, AttributeType) and (entry.max_cardinality == 1 or entry.kind == "MULTI_VALUE_LIST"):
        return of_type
    return of_type[:-_VALUE_DIGITS] + xxh3_64_hexdigest(str(value).encode())[:_VALUE_DIGITS]


def find_attribute(
    metamodel: Metamodel, holder: Stored | None, wanted: str, *, or_successor: bool = False
) -> Attribute:
    """With `or_successor`, the id of a value that has since changed finds the only value of its type."""
    if isinstance(holder, Asset | ComplexRelation):
        held = [Attribute(holder, type_id, value) for type_id, values in holder.attributes.items() for value in values]
        ids = [attribute_id(metamodel, holder.id, attribute.type, attribute.value) for attribute in held]
        if (wanted := wanted.lower()) in ids:
            return held[ids.index(wanted)]
        alike = [one for one, own in zip(held, ids, strict=True) if own[:-_VALUE_DIGITS] == wanted[:-_VALUE_DIGITS]]
        if or_successor and len(alike) == 1:
            return alike[0]
    raise NotFound(f"There is no attribute with id {wanted[:100]}. An id may change with its value: list them again.")
