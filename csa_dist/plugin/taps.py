"""Finding a model's convs, and noting what they are called with."""

import inspect
import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.to_hetero_with_bases_transformer import HeteroBasisConv

from csa_dist.errors import InputError
from csa_dist.plugin.convs import CONVS, Arguments

MAX_LAYERS = 16
RELATION = re.compile(r"[^.]+__[^.]+__([^.>]+)")
"""How `to_hetero` and `HeteroConv` name a relation's conv. The group is the type that it computes."""


def convs_of(model: nn.Module) -> list[MessagePassing]:
    """The attention convs, as they were defined. Refuses a model whose convs compute different nodes."""
    named = {name: module for name, module in model.named_modules() if isinstance(module, CONVS)}
    if not named:
        raise InputError(f"The model has none of {', '.join(conv.__name__ for conv in CONVS)}.")
    if any(isinstance(module, HeteroBasisConv) for module in model.modules()):
        raise InputError("to_hetero_with_bases rescales messages, which CSA cannot follow. Use to_hetero.")
    by_type = {found[1]: name for name in reversed(named) if (found := RELATION.search(name))}
    if len(by_type) > 1:
        choices = ", or ".join(
            f"model.get_submodule({by_type[kind]!r}) for {kind}" for kind in sorted(by_type)
        )
        raise InputError(
            "The model's convs compute several types of node, and CSA cannot tell whose labels it will get. "
            f"In place of the model, give it a conv whose edges end at the labelled type: {choices}."
        )
    return list(named.values())[:MAX_LAYERS]


class Tap:
    """Hooks that keep a conv's arguments from the model's latest pass, if a gradient could reach them."""

    def __init__(self) -> None:
        self._calls: list[Arguments] = []
        self._in_pass = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Tap, ()  # a copy of the model takes no batch along

    def attach(self, model: nn.Module, conv: nn.Module) -> list[RemovableHandle]:
        return [
            model.register_forward_pre_hook(self._begin_pass),
            conv.register_forward_pre_hook(self._note, with_kwargs=True),
            model.register_forward_hook(self._end_pass, always_call=True),
        ]

    def take(self, number: int | None) -> Arguments:
        """The pass's call of that number, from 1; or its last, where all were on the same edges."""
        calls, self._calls = self._calls, []
        if not calls:
            raise InputError(
                "Call the model, with gradients on, before each call of csa.loss(). If you did, the conv "
                "was not called: make the CSA after any copy of the model, such as to_hetero's, and call "
                "conv(...) rather than conv.forward(...)."
            )
        if number is not None and not 1 <= number <= len(calls):
            raise InputError(f"call is {number}, but the conv's calls in this pass are 1 to {len(calls)}.")
        chosen = calls[-1 if number is None else number - 1]
        edges = _edges(chosen)
        if number is None and not all(torch.equal(_edges(each), edges) for each in calls[:-1]):
            raise InputError(
                f"The conv was called {len(calls)} times in one pass, on different edges. Say which call "
                f"computes the labelled nodes: CSA(..., call={len(calls)}) takes the last."
            )
        return chosen | {"edge_index": edges}

    def _begin_pass(self, *_: Any) -> None:
        self._in_pass = True
        if torch.is_grad_enabled():
            self._calls = []

    def _note(self, conv: nn.Module, args: tuple[Any, ...], kwargs: Arguments) -> None:
        if torch.is_grad_enabled():
            arguments = dict(inspect.signature(conv.forward).bind(*args, **kwargs).arguments)
            self._calls = [*self._calls, arguments] if self._in_pass else [arguments]

    def _end_pass(self, *_: Any) -> None:
        self._in_pass = False


def _edges(arguments: Arguments) -> Tensor:
    edges = arguments["edge_index"]
    if not isinstance(edges, Tensor) or edges.layout != torch.strided:
        raise InputError("CSA needs the conv to be given an edge_index of shape [2, edges], not a matrix.")
    return edges.as_tensor() if hasattr(edges, "as_tensor") else edges
