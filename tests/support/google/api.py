"""Answers to GET requests, with Google's page sizes, views and silent cut at 100 aspects."""

import re
from zlib import crc32

from tests.support.google.estate import aspect_json, aspect_type_name, number_of

_MULTI_REGIONS = ("us", "eu", "asia", "global")
_VIEWS = {"1": "BASIC", "2": "FULL", "3": "CUSTOM", "4": "ALL"}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
}
_PLACE = "/v1/projects/([^/]+)/locations/([^/]+)"


class ApiError(Exception):
    def __init__(self, code, message):
        self.code = code
        self.body = {"error": {"code": code, "message": message, "status": _STATUSES.get(code, "UNAVAILABLE")}}


class Api:
    def __init__(self, estate):
        self.estate = estate
        # Locations that answer, but say that they could not be reached.
        self.unreachable = set()
        # By aspect type id: "empty" sends it without data, "forbidden" answers 403, "hidden" leaves out its key too.
        self.withheld = {}
        self.lists_groups = True
        self.largest_page = 1000
        self.token_generation = 0
        self._routes = {
            "/v3/projects:search": self._projects,
            "/v1/projects/([^/]+)/locations": self._locations,
            f"{_PLACE}/entryGroups": self._groups,
            f"{_PLACE}/entryGroups/([^/]+)/entries": self._entries,
            f"{_PLACE}/entryGroups/([^/]+)/entries/(.+)": self._entry,
            f"{_PLACE}/dataProducts": self._products,
            f"{_PLACE}/dataProducts/([^/]+)/dataAssets": self._data_assets,
            f"{_PLACE}/aspectTypes": self._aspect_types,
            f"{_PLACE}/aspectTypes/([^/]+)": self._aspect_type,
        }

    def answer(self, path, query):
        for pattern, route in self._routes.items():
            if found := re.fullmatch(pattern, path):
                return {name: value for name, value in route(query, *self._checked(*found.groups())).items() if value}
        raise ApiError(404, f"No method for {path}")

    def _checked(self, *parts):
        if not parts or parts[0] == "dataplex-types":
            return parts
        project = next((name for name in self.estate.projects if parts[0] in (name, number_of(name))), None)
        if project is None:
            raise ApiError(403, f"Permission denied on resource project {parts[0]}.")
        if parts[1:] and parts[1] not in (*self.estate.locations, *_MULTI_REGIONS, "-"):
            raise ApiError(403, f"Location {parts[1]} is not found or access is unauthorized.")
        return project, *parts[1:]

    def _page(self, query, name, keys, render, default=10, most=1000):
        """Tokens name the last key sent, and hold only with the same page size."""
        size = min(int(query.get("pageSize", [0])[0]) or default, most, self.largest_page)
        stamp = f"{self.token_generation}+{size}/"
        token = query.get("pageToken", [stamp])[0]
        if not token.startswith(stamp):
            raise ApiError(400, "The page token is not valid.")
        keys = list(keys)
        start = keys.index(token.removeprefix(stamp)) + 1 if token != stamp else 0
        sent = keys[start : start + size]
        return {name: list(map(render, sent)), "nextPageToken": stamp + sent[-1] if keys[start + size :] else ""}

    def _projects(self, query):
        return self._page(query, "projects", self.estate.projects, lambda name: {"projectId": name, "state": "ACTIVE"})

    def _locations(self, query, project):
        def render(location):
            return {"name": f"projects/{project}/locations/{location}", "locationId": location}

        return self._page(query, "locations", self.estate.locations, render)

    def _groups(self, query, project, location):
        if location in self.unreachable:
            return {"unreachableLocations": [location]}
        groups = [site[2] for site in self.estate.groups if site[:2] == (project, location) and self.lists_groups]
        parent = f"projects/{number_of(project)}/locations/{location}/entryGroups"
        return self._page(query, "entryGroups", groups, lambda group: {"name": f"{parent}/{group}"})

    def _entries(self, query, *site):
        if site not in self.estate.groups:
            raise ApiError(404, "The entry group does not exist.")
        entries = self.estate.groups[site]
        # Children may come before their parents.
        order = sorted(entries, key=lambda entry_id: crc32(entry_id.encode()))
        return self._page(query, "entries", order, lambda entry_id: entries[entry_id].json(*site), most=100)

    def _entry(self, query, project, location, group, entry_id):
        entry = self.estate.groups.get((project, location, group), {}).get(entry_id)
        if entry is None:
            raise ApiError(403, "Permission denied on the entry, or it may not exist.")
        aspects = {key: aspect_json(key, data) for key, data in self._in_view(entry, query).items()}
        return entry.json(project, location, group) | {"aspects": aspects}

    def _in_view(self, entry, query):
        view = query.get("view", ["FULL"])[0]
        view = _VIEWS.get(view, view)
        held = {
            key: data for key, data in (entry.required | entry.optional).items() if self._treatment(key) != "hidden"
        }
        if view == "BASIC":
            return {}
        if view == "FULL":
            return {key: None if self._treatment(key) else entry.required.get(key) for key in held}
        keys = [key for key in sorted(held) if view == "ALL" or _is_asked_for(key, query)]
        if any(self._treatment(key) == "forbidden" for key in keys):
            raise ApiError(403, "Permission 'dataplex.entries.getData' denied.")
        return {key: None if self._treatment(key) else held[key] for key in keys[:100]}

    def _treatment(self, key):
        return self.withheld.get(key.partition("@")[0].rpartition(".")[2])

    def _products(self, query, project, location):
        products = {
            f"projects/{number_of(project)}/locations/{place}/dataProducts/{name}": fields
            for (owner, place), held in self.estate.products.items()
            if owner == project and location in ("-", place) and place not in self.unreachable
            for name, (fields, _) in held.items()
        }
        page = self._page(query, "dataProducts", products, lambda name: {"name": name, **products[name]}, default=50)
        return page | {"unreachable": [place for place in self.unreachable if location in ("-", place)]}

    def _data_assets(self, query, project, location, product):
        _, assets = self.estate.products[project, location][product]
        parent = f"projects/{number_of(project)}/locations/{location}/dataProducts/{product}/dataAssets"
        return self._page(query, "dataAssets", assets, lambda a: {"name": f"{parent}/{a}", "resource": assets[a]}, 50)

    def _aspect_types(self, query, *place):
        names = self.estate.aspect_types[place]
        return self._page(query, "aspectTypes", names, lambda name: self._aspect_type(query, *place, name))

    def _aspect_type(self, _query, project, location, name):
        if name not in (templates := self.estate.aspect_types[project, location]):
            raise ApiError(404, "The aspect type does not exist.")
        full = f"projects/{project}/locations/{location}/aspectTypes/{name}"
        return {"name": full, "metadataTemplate": templates[name]}


def _is_asked_for(key, query):
    name, path = aspect_type_name(key), key.partition("@")[2]
    return name in query.get("aspectTypes", [name]) and path in query.get("paths", [path])
