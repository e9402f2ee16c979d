"""The settings of a `records` integration."""

from typing import Annotated, Literal

from msgspec import Meta, field

from chalicelib.integrations.settings import Section, Settings

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Scalar = str | int | float | bool | None
Direction = Literal["both", "aToB", "bToA"]
Policy = Literal["newestField", "newestRecord", "a", "b", "hold"]


class SideSettings(Section, kw_only=True, tag_field="kind"):
    url: Annotated[str, Meta(max_length=2000)]
    secret: Annotated[str | None, Meta(description="The name of the secret that holds the password or token")] = None
    id: Annotated[Name, Meta(description="The field that identifies a record")] = "id"
    updated: Annotated[
        Name | None, Meta(description="When a record last changed. A side that is only written to can do without")
    ] = None
    stamp_format: Literal["iso", "epochSeconds", "epochMillis"] = "iso"
    time_zone: Annotated[Name | None, Meta(description="Of the stamps that carry none")] = None
    deleted: Annotated[Name | None, Meta(description="The field that marks a tombstone, if there are any")] = None


class SqlSettings(SideSettings, kw_only=True, tag="sql"):
    table: Name
    schema: Name | None = None
    new_ids: Annotated[
        Literal["generated", "copied", "uuid"] | None,
        Meta(description="Default: generated if the id column fills itself in, and otherwise copied"),
    ] = None


class Paging(Section, kw_only=True):
    by: Literal["link", "token", "page", "offset"] = "link"
    header: Annotated[Name | None, Meta(description="Holds the next link or token. Default: the Link header")] = None
    field: Annotated[Name | None, Meta(description="Holds the next link or token, in the reply")] = None
    parameter: Annotated[Name | None, Meta(description="Takes the token, page number or offset")] = None
    first_page: int = 1


class RestSettings(SideSettings, kw_only=True, tag="rest"):
    record_url: Annotated[str | None, Meta(description="Default: the URL, a slash and {id}")] = None
    auth: Literal["bearer", "basic", "header"] = "bearer"
    user: Annotated[str | None, Meta(description="For basic authentication")] = None
    auth_header: Annotated[Annotated[str, Meta(pattern=r"^[\w-]+$")] | None, Meta(description="Takes the secret")] = (
        None
    )
    results: Annotated[Name | None, Meta(description="The dotted path to the list in a listing")] = None
    envelope: Annotated[Name | None, Meta(description="The dotted path to the record in other bodies")] = None
    query: Annotated[dict[str, str | int], Meta(description="Sent with every listing: its order and page size")] = {}
    since: Annotated[Name | None, Meta(description="The parameter that takes a lower bound on the stamp")] = None
    since_template: Annotated[str, Meta(description="The bound goes in place of {}")] = "{}"
    find: Annotated[Name | None, Meta(description="The parameter that selects by the first matchOn field")] = None
    paging: Paging = field(default_factory=Paging)
    create_with: Annotated[Literal["POST", "PUT"], Meta(description="PUT creates under an id of ours")] = "POST"
    update_with: Literal["PATCH", "PUT"] = "PATCH"


AnySide = SqlSettings | RestSettings


class Translation(Section, kw_only=True):
    a: Scalar
    b: Scalar


class FieldSettings(Section, kw_only=True):
    a: Name
    b: Name
    direction: Direction = "both"
    values: Annotated[list[Translation], Meta(max_length=1000)] = []
    otherwise: Annotated[Literal["park", "keep"], Meta(description="For a value that `values` lacks")] = "park"


class Condition(Section, kw_only=True):
    field: Name
    one_of: list[Scalar] | None = None
    none_of: list[Scalar] | None = None
    blank: bool | None = None


class Filters(Section, kw_only=True):
    """A record is sent only while it meets every condition of its direction."""

    a_to_b: list[Condition] = []
    b_to_a: list[Condition] = []


class RecordSettings(Settings, kw_only=True, tag="records"):
    direction: Direction
    a: AnySide
    b: AnySide
    fields: Annotated[list[FieldSettings], Meta(min_length=1, max_length=500)]
    match_on: Annotated[list[Name], Meta(description="Side a's fields that identify a record on both sides")] = []
    conflicts: Policy = "newestField"
    filters: Filters = field(default_factory=Filters)
    deletes: bool = False
    overlap_seconds: Annotated[
        int, Meta(ge=0, le=30 * 86_400, description="How far back each run reads again, for late commits")
    ] = 300
    compare_every_hours: Annotated[
        int, Meta(ge=0, le=87_600, description="How often a run compares everything. 0: only on request")
    ] = 168

    @property
    def sides(self) -> tuple[AnySide, AnySide]:
        return self.a, self.b
