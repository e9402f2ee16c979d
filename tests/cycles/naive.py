"""The rules of imports and cycles in their plainest form: all in memory, and no command is ever skipped."""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count, groupby

from tests.support.commands import IN_TABLE

MISSING = "Missing from source"


class Failed(Exception):
    pass


@dataclass
class Asset:
    name: str
    type: str
    status: str = "Candidate"
    descriptions: tuple = ()
    tags: tuple = ()
    entity: str | None = None
    owners: set = field(default_factory=set)
    status_before_marking: str | None = None


@dataclass
class Sync:
    tracked: set = field(default_factory=set)
    seen: set = field(default_factory=set)
    batches: int = 0
    incomplete: bool = False
    held: set = field(default_factory=set)
    hold_strategy: str | None = None


@dataclass
class Catalog:
    # An id is the asset's first name and a number, so that a recreated asset has its old id, as in the product.
    assets: dict = field(default_factory=dict)
    # (column id, table id)
    relations: set = field(default_factory=set)

    def find(self, identifier):
        key, value = (
            ("name", identifier["name"]) if "name" in identifier else ("entity", identifier["externalEntityId"])
        )
        return next((id for id, asset in self.assets.items() if getattr(asset, key) == value), None)

    def remove(self, id):
        del self.assets[id]
        self.relations = {relation for relation in self.relations if id not in relation}

    def apply_fields(self, command, owner, restore):
        name, entity = (
            command.get("name") or command["identifier"]["name"],
            command["identifier"].get("externalEntityId"),
        )
        id, holder = self.find(command["identifier"]), self.find({"name": name})
        if command["type"]["name"] == "Nonsense" or (id and holder not in (None, id)):
            raise Failed
        if not id and holder and self.assets[holder].entity:
            raise Failed
        id = id or holder or next((name, n) for n in count() if (name, n) not in self.assets)
        asset = self.assets.setdefault(id, Asset(name, command["type"]["name"]))
        asset.name, asset.entity = name, entity or asset.entity
        if owner:
            asset.owners.add(owner)
            if asset.status_before_marking and asset.status == MISSING:
                asset.status = asset.status_before_marking if restore == "PREVIOUS" else "Candidate"
            asset.status_before_marking = None
        asset.status = command.get("status", {}).get("name", asset.status)
        asset.tags = tuple(sorted(set(command.get("tags", asset.tags))))
        if "attributes" in command:
            asset.descriptions = tuple(dict.fromkeys(entry["value"] for entry in command["attributes"]["Description"]))
        return id

    def apply_relations(self, id, command, action):
        for key, refs in command.get("relations", {}).items():
            others = [self.find(ref) for ref in refs]
            if None in others:
                raise Failed
            if action == "REPLACE":
                self.relations = {pair for pair in self.relations if pair[key != IN_TABLE] != id}
            self.relations |= {(id, other) if key == IN_TABLE else (other, id) for other in others}

    def view(self):
        assets = {a.name: (a.type, a.status, a.descriptions, a.tags, a.entity) for a in self.assets.values()}
        return assets, {(self.assets[column].name, self.assets[table].name) for column, table in self.relations}


def merged(commands):
    for _, alike in groupby(commands, lambda command: command["identifier"]):
        total = {}
        for command in deepcopy(list(alike)):
            for name in ("attributes", "relations"):
                for key, earlier in total.get(name, {}).items():
                    command.setdefault(name, {})[key] = earlier + command.get(name, {}).get(key, [])
            if "tags" in total:
                command["tags"] = total["tags"] + command.get("tags", [])
            total |= command
        yield total


class Model:
    def __init__(self):
        self.catalog = Catalog()
        self.syncs = {}

    def load(self, commands, sync_id=None, continueOnError=False, relationsAction="REPLACE", restoreStatus=None):
        """Whether anything could be stored."""
        sync = self.syncs.setdefault(sync_id, Sync()) if sync_id else Sync()
        sync.batches += 1
        remaining = list(merged(commands))
        while True:
            trial = deepcopy(self.catalog)
            ids, failed = self._attempt(trial, remaining, sync_id, relationsAction, restoreStatus)
            if not failed:
                self.catalog = trial
                sync.tracked |= set(ids.values())
            named = set(ids.values()) & sync.tracked
            sync.seen |= named
            sync.held -= named
            sync.incomplete |= any(command["resourceType"] != "Asset" for command in remaining)
            if not failed or not continueOnError:
                return not failed
            remaining = [command for position, command in enumerate(remaining) if position not in failed]

    def _attempt(self, trial, commands, owner, action, restore):
        ids, failed = {}, set()
        for position, command in enumerate(commands):
            if command["resourceType"] != "Asset":
                failed.add(position)
                continue
            try:
                ids[position] = trial.apply_fields(command, owner, restore)
            except Failed:
                failed.add(position)
                ids[position] = trial.find(command["identifier"]) or trial.find({"name": command.get("name")})
        for position in sorted(ids.keys() - failed):
            try:
                trial.apply_relations(ids[position], commands[position], action)
            except Failed:
                failed.add(position)
        return ids, failed

    def refuse_batch(self, sync_id):
        sync = self.syncs.setdefault(sync_id, Sync())
        sync.batches, sync.incomplete = sync.batches + 1, True

    def finalize(self, sync_id, finalizationStrategy, force=False):
        """Whether it succeeded."""
        sync, strategy = self.syncs.get(sync_id, Sync()), finalizationStrategy
        if not sync.batches:
            return force and bool(sync.hold_strategy) and self.approve(sync_id)
        unseen = sync.tracked - sync.seen
        at_stake = {id for id in unseen if self._is_at_stake(id, sync_id, strategy)}
        saw_nothing = strategy == "REMOVE_RESOURCES" and at_stake and not sync.seen
        is_stopped = not force and (sync.incomplete or saw_nothing)
        if not is_stopped:
            self._take_away(sync_id, unseen, strategy)
        elif at_stake:
            sync.held, sync.hold_strategy = at_stake, strategy
        self.close(sync_id)
        return not (is_stopped and at_stake)

    def close(self, sync_id):
        sync = self.syncs[sync_id]
        sync.seen, sync.batches, sync.incomplete = set(), 0, False
        sync.hold_strategy = sync.hold_strategy if sync.held else None

    def approve(self, sync_id):
        sync = self.syncs[sync_id]
        self._take_away(sync_id, set(sync.held), sync.hold_strategy)
        return True

    def delete(self, sync_id):
        self.syncs.pop(sync_id, None)
        for asset in self.catalog.assets.values():
            asset.owners.discard(sync_id)

    def put_back(self, catalog):
        self.catalog = catalog
        for id, asset in catalog.assets.items():
            for owner in asset.owners:
                self.syncs[owner].tracked.add(id)

    def _is_at_stake(self, id, sync_id, strategy):
        asset = self.catalog.assets.get(id)
        if strategy == "IGNORE" or not asset or asset.owners != {sync_id}:
            return False
        return strategy == "REMOVE_RESOURCES" or not asset.status_before_marking

    def _take_away(self, sync_id, unseen, strategy):
        sync = self.syncs[sync_id]
        sync.held, sync.hold_strategy = set(), None
        for id in unseen if strategy != "IGNORE" else ():
            asset = self.catalog.assets.get(id)
            if not asset or asset.owners != {sync_id}:
                sync.tracked.discard(id)
                if asset:
                    asset.owners.discard(sync_id)
            elif strategy == "REMOVE_RESOURCES":
                sync.tracked.discard(id)
                self.catalog.remove(id)
            elif not asset.status_before_marking:
                asset.status_before_marking, asset.status = asset.status, MISSING
