"""Causal Supervision of Attention (Wang et al., IJCAI 2023): the counterfactual schemes and the loss."""

from csa_dist.csa.schemes import SCHEMES, Attention, Setting, scheme_named
from csa_dist.csa.supervision import Supervision

__all__ = ["SCHEMES", "Attention", "Setting", "Supervision", "scheme_named"]
