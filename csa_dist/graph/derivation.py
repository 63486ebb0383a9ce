"""How features were derived from edges and types. It is plain data, stored so that a newer graph's match."""

from pydantic import BaseModel

from csa_dist.graph.scaling import Scale


class Derivation(BaseModel):
    """All of it is decided on the first snapshot. The defaults derive nothing."""

    oriented: list[str] = []
    """The relations whose direction means something. A graph with no types has one, named ""."""
    relations: list[str] = []
    """Those that have edges, if anything is derived."""
    one_way: list[str] = []
    """The oriented relations that list most pairs differently in the two directions."""
    counts: bool = False
    """Whether it matters how often a pair is listed."""
    widths: dict[str, int] = {}
    """The edges' columns that are read, and how many numbers each holds."""
    words: dict[str, list[str]] = {}
    """Of each column of categories, commonest first."""
    code_width: int = 0
    time_units: dict[str, float] = {}
    edge_scales: dict[str, Scale] = {}
    """In the order of the edge features."""
    node_scales: dict[str, dict[str, Scale]] = {}
    """For each type of node, of the totals over its edges."""
    identities: dict[str, list[str]] = {}
    """For each type with no features, the ids that have one of their own."""

    @property
    def reads_edges(self) -> bool:
        return bool(self.oriented or self.counts or self.widths)
