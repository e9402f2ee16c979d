"""Decides whether a finalization may take assets away without asking."""

from chalicelib.cycles.marker import Finalization, Marker

# A deletion is held when it is above both.
MAX_DELETED = 50
MAX_DELETED_SHARE = 0.3


def incompleteness(marker: Marker, finalization: Finalization) -> str | None:
    """Why an unseen asset may still be at the source."""
    if marker.gaps:
        return "; ".join(marker.gaps)
    if marker.batches_ended < marker.batches:
        return "a batch broke off"
    if finalization.expected_batches is not None and marker.batches < finalization.expected_batches:
        return f"{finalization.expected_batches} batches were expected and {marker.batches} arrived"
    return None


def excess(deleted: int, tracked: int, seen: int, what: str = "assets") -> str | None:
    """Why deleting so much looks like a fault rather than news."""
    if deleted and not seen:
        return f"no {what} were seen at all"
    if deleted > MAX_DELETED and deleted > MAX_DELETED_SHARE * tracked:
        return f"that is {deleted / tracked:.0%} of the {tracked:,} {what} tracked"
    return None
