"""Catalog resources in the shapes of Collibra's Core API. Its SDKs need an id and a resourceType on every reference."""

from collections.abc import Iterable, Iterator
from typing import Any

from chalicelib.catalog.ids import member_id, user_id
from chalicelib.catalog.layout import read_resources
from chalicelib.catalog.metamodel import Metamodel, load_metamodel
from chalicelib.catalog.queries import Related
from chalicelib.catalog.resources import (
    Asset,
    AssetType,
    AttributeType,
    Community,
    ComplexRelation,
    Domain,
    DomainType,
    Governed,
    RelationType,
    Stored,
    Type,
)
from chalicelib.ports import Ports

View = dict[str, Any]


def common(resource: Stored) -> View:
    return {
        "id": resource.id,
        "resourceType": resource_type(resource),
        "system": isinstance(resource, Type) and not resource.created_on,
        "createdBy": user_id(resource.created_by or "system"),
        "createdOn": resource.created_on,
        "lastModifiedBy": user_id(resource.modified_by or "system"),
        "lastModifiedOn": resource.modified_on,
    }


def resource_type(resource: Stored) -> str:
    kind = resource.kind.title().replace("_", "") if isinstance(resource, AttributeType) else ""
    return kind + type(resource).__name__


def reference(resource: Stored) -> View:
    return {"id": resource.id, "resourceType": resource_type(resource), "name": getattr(resource, "name", None)}


def type_reference(metamodel: Metamodel, kind: str, type_id: str) -> View:
    entry = metamodel.types.get(type_id)
    return reference(entry) if entry else {"id": type_id, "resourceType": kind, "name": metamodel.name_of(type_id)}


def asset_views(ports: Ports, assets: list[Asset]) -> list[View]:
    metamodel, domains = load_metamodel(ports), _containers(ports, "Domain", (asset.domain for asset in assets))
    return [
        common(asset)
        | {
            "name": asset.name,
            "displayName": asset.display_name,
            "domain": domains[asset.domain],
            "type": type_reference(metamodel, "AssetType", asset.type),
            "status": type_reference(metamodel, "Status", asset.status),
            "articulationScore": 0.0,
            "excludedFromAutoHyperlinking": False,
            "avgRating": 0.0,
            "ratingsCount": 0,
        }
        for asset in assets
    ]


def domain_views(ports: Ports, domains: list[Domain]) -> list[View]:
    metamodel, communities = load_metamodel(ports), _containers(ports, "Community", (d.community for d in domains))
    return [
        common(domain)
        | {
            "name": domain.name,
            "description": domain.description,
            "type": type_reference(metamodel, "DomainType", domain.type),
            "community": communities[domain.community],
            "excludedFromAutoHyperlinking": False,
        }
        for domain in domains
    ]


def community_views(ports: Ports, communities: list[Community]) -> list[View]:
    parents = _containers(ports, "Community", filter(None, (community.parent for community in communities)))
    return [
        common(community)
        | {"name": community.name, "description": community.description}
        | ({"parent": parents[community.parent]} if community.parent else {})
        for community in communities
    ]


def attribute_views(metamodel: Metamodel, resource: Asset | ComplexRelation) -> Iterator[View]:
    """An attribute carries its asset's stamps, and an id made of its type and its place among the values."""
    for type_id, values in resource.attributes.items():
        attribute_type = type_reference(metamodel, "StringAttributeType", type_id)
        for place, value in enumerate(values):
            yield common(resource) | {
                "id": attribute_id(resource.id, type_id, place),
                "resourceType": attribute_type["resourceType"].removesuffix("Type"),
                "asset": reference(resource),
                "type": attribute_type,
                "value": float(value)
                if type(value) is int and attribute_type["resourceType"].startswith("Num")
                else value,
            }


def attribute_id(resource_id: str, type_id: str, place: int) -> str:
    return member_id(resource_id, f"attribute{type_id}{place}")


def relation_view(related: Related) -> View:
    stored = related.stored
    stamps = {"By": user_id(stored.created_by), "On": stored.created_on}
    return {event + suffix: stamp for event in ("created", "lastModified") for suffix, stamp in stamps.items()} | {
        "id": stored.relation.id,
        "resourceType": "Relation",
        "system": False,
        "source": reference(related.source),
        "target": reference(related.target),
        "type": {"id": stored.relation.type, "resourceType": "RelationType"},
        "startingDate": 0,
        "endingDate": 0,
    }


def type_view(metamodel: Metamodel, entry: Type) -> View:
    view = common(entry) | {"name": entry.name, "description": entry.description, "publicId": entry.public_id}
    if isinstance(entry, AssetType | DomainType) and entry.parent:
        view["parent"] = type_reference(metamodel, resource_type(entry), entry.parent)
    if isinstance(entry, AssetType):
        view |= {"displayNameEnabled": True, "ratingEnabled": False, "finalType": False, "lockStatuses": False}
    if isinstance(entry, AttributeType):
        view |= {"allowedValues": entry.allowed_values, "isInteger": entry.is_integer}
    if isinstance(entry, RelationType):
        view |= {
            "sourceType": type_reference(metamodel, "AssetType", entry.source),
            "targetType": type_reference(metamodel, "AssetType", entry.target),
            "role": entry.role,
            "coRole": entry.co_role,
        }
    return view


def _containers(ports: Ports, kind: str, ids: Iterable[str]) -> dict[str, View]:
    wanted = set(ids)
    found = {key: held for key, held in read_resources(ports, wanted).items() if isinstance(held, Governed)}
    return {key: reference(found[key]) if key in found else {"id": key, "resourceType": kind} for key in wanted}
