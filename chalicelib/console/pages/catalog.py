"""Finding assets: by search, down the tree, or by domain."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from chalicelib.api.http import Reply
from chalicelib.catalog.layout import read_resources
from chalicelib.catalog.metamodel import load_metamodel
from chalicelib.catalog.queries import AssetFilter, NameMatch, find_assets, find_domains, get_resource
from chalicelib.catalog.resources import Asset, AssetType, Domain, Status, Type
from chalicelib.console.tree import Tree
from chalicelib.console.visit import Visit, page

T = TypeVar("T", bound=Type)

_DOMAINS_OFFERED = 300
_BRANCHES = 100
_EXACT_MATCHES = 5


@page("GET", "/catalog")
def catalog(visit: Visit) -> Reply:
    tree = Tree(visit.ports, load_metamodel(visit.ports))
    return {"tree": _tree, "domains": _domains}.get(visit.asked("view"), _search)(visit, tree)


def _search(visit: Visit, tree: Tree) -> Reply:
    ports, text = visit.ports, visit.asked("q").strip()
    assets = visit.page_of(find_assets(ports, _filter(visit, tree, NameMatch(text))))
    # In order of full name, the table `orders` could lie behind pages of columns that only mention it.
    named = find_assets(ports, _filter(visit, tree, NameMatch(text, "EXACT"))) if text else ()
    first = [] if visit.asked("cursor") else list(islice(named, _EXACT_MATCHES))
    shown = first + [asset for asset in assets.results if asset not in first]
    domains = read_resources(ports, [visit.asked("domain"), *(asset.domain for asset in shown)])
    offered = {domain.id: domain for domain in islice(find_domains(ports, NameMatch()), _DOMAINS_OFFERED)}
    return visit.show(
        "search.html",
        tree=tree,
        assets=assets,
        shown=shown,
        domains=offered | {key: domain for key, domain in domains.items() if isinstance(domain, Domain)},
        types=by_name(tree.metamodel.all(AssetType)),
        statuses=by_name(tree.metamodel.all(Status)),
    )


def _filter(visit: Visit, tree: Tree, name: NameMatch) -> AssetFilter:
    asset_type, status, domain, tag = (visit.asked(field) for field in ("type", "status", "domain", "tag"))
    return AssetFilter(
        name=name,
        domains=[domain] if domain else None,
        types=tree.metamodel.with_subtypes([asset_type]) if asset_type else None,
        statuses=[status] if status else None,
        tags=[tag] if tag else (),
    )


def _tree(visit: Visit, tree: Tree) -> Reply:
    parent = get_resource(visit.ports, Asset, visit.asked("under")) if visit.asked("under") else None
    branches = visit.page_of(tree.children(parent) if parent else tree.roots(), size=_BRANCHES)
    return visit.show("tree.html", tree=tree, parent=parent, branches=branches)


def _domains(visit: Visit, tree: Tree) -> Reply:
    domains = visit.page_of(find_domains(visit.ports, NameMatch()))
    communities = read_resources(visit.ports, (domain.community for domain in domains.results))
    return visit.show("domains.html", tree=tree, domains=domains, communities=communities)


def by_name(entries: Iterable[T]) -> list[T]:
    return sorted(entries, key=lambda entry: entry.name.casefold())
