"""What a user can say of a source that is not tables."""

from dataclasses import dataclass, replace
from typing import Any

from csa_dist.errors import InputError
from csa_dist.graph.edges.listing import COUNT, DIRECTION, Listing
from csa_dist.graph.graph import GraphInfo
from csa_dist.quoting import quoted


@dataclass(frozen=True)
class Request:
    directed: bool = False
    task: str | None = None
    drop: tuple[str, ...] = ()
    like: GraphInfo | None = None
    """The training graph of a model that is to predict on the source."""

    def remove_dropped(self, *stores: dict[str, Any]) -> None:
        known = [name for store in stores for name in store]
        if unknown := set(self.drop) - {*known, COUNT, DIRECTION}:
            raise InputError(
                f"--drop names {quoted(sorted(unknown))}, and the source has {quoted(known, 20)}."
            )
        for store in stores:
            for name in self.drop:
                store.pop(name, None)

    def keeping(self, listing: Listing) -> Listing:
        known = self.like.derivation.relations or self.like.edge_types if self.like else []
        if known and (unseen := sorted(set(listing.relations_until(0)) - set(known))):
            raise InputError(
                f"The training graph has no edges of the type(s) {quoted(unseen)}."
                if listing.relation
                else f"The edges need types, as in the training graph: {quoted(known)}."
            )
        dropped: dict[str, Any] = {name: False for name in (COUNT, DIRECTION) if name in self.drop}
        return replace(listing, **dropped)
