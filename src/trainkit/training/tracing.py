"""Tracing a function once, into a list of torch's own operations with the waste taken out.

The trace of a forward and backward pass runs without vmap and autograd. Half of its operations are
views that change nothing, and autograd lays some products out badly for the matrix library.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten

_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.expand.default, aten.detach.default)
_MAY_BE_LEFT_UNUSED = (*_RESHAPES, aten.bmm.default, aten.transpose.int, aten.clone.default)
_NARROW, _WIDE = 16, 32  # columns of a matrix


def traced(function: Callable[..., Any], *example: Tensor) -> Callable[..., Any]:
    """Other tensors that it reads or changes stay the very same ones. It is run once."""
    module = make_fx(function)(*example)
    tags = {tag for node in module.graph.nodes for tag in getattr(node.target, "tags", ())}
    if torch.Tag.inplace_view in tags:  # it would reshape a tensor that others now share
        return torch.no_grad()(module.forward)
    for simplify in (_skip_reshape, _turn_product, _hoist_view, _reuse_memory):
        for node in list(module.graph.nodes):
            simplify(module, node)
        module.graph.eliminate_dead_code(_has_effects)
    module.recompile()
    return torch.no_grad()(module.forward)


def _has_effects(node: Node) -> bool:
    return node.op != "get_attr" and node.target not in _MAY_BE_LEFT_UNUSED


def _layout(node: Any) -> tuple[Any, ...] | None:
    value = node.meta.get("val") if isinstance(node, Node) else None
    return (value.shape, value.stride(), value.dtype) if isinstance(value, Tensor) else None


def _skip_reshape(module: GraphModule, node: Any) -> None:
    if node.target in _RESHAPES and _layout(node) == _layout(node.args[0]) is not None:
        node.replace_all_uses_with(node.args[0])


def _turn_product(module: GraphModule, node: Any) -> None:
    """Work out a product's transpose instead, if only that is wanted or its rows are short."""
    if node.target != aten.bmm.default or not node.users:
        return
    _, rows, columns = node.meta["val"].shape
    copies = [
        copy
        for user in node.users
        if user.target == aten.transpose.int and {d % 3 for d in user.args[1:]} == {1, 2}
        for copy in user.users
        if copy.target == aten.clone.default and copy.meta["val"].is_contiguous()
    ]
    with module.graph.inserting_before(node):
        if copies and len(node.users) == 1 and rows >= _WIDE:
            copies[0].replace_all_uses_with(module.graph.call_function(_turned, node.args))
        elif columns < _NARROW and rows >= 2 * _WIDE:
            node.target = _by_columns


def _turned(left: Tensor, right: Tensor) -> Tensor:
    return torch.bmm(right.mT, left.mT)


def _by_columns(left: Tensor, right: Tensor) -> Tensor:
    return _turned(left, right).mT.contiguous()


def _hoist_view(module: GraphModule, node: Any) -> None:
    """Views of the weights are taken once, as the weights change only in place."""
    is_view = node.target is operator.getitem or getattr(node.target, "is_view", False)
    if is_view and node.args[0].op == "get_attr" and len(node.all_input_nodes) == 1:
        with torch.no_grad():
            view = node.target(getattr(module, node.args[0].target), *node.args[1:], **node.kwargs)
        vars(module)[name := f"_{node.name}"] = view
        node.op, node.target, node.args, node.kwargs = "get_attr", name, (), {}


_WRITING_TO = {
    aten.add.Tensor: lambda out, *terms: torch.add(*terms, out=out),
    aten.relu.default: lambda out, _: out.relu_(),
    aten.threshold_backward.default: lambda out, *terms: aten.threshold_backward(
        *terms, grad_input=out
    ),
}


def _reuse_memory(module: GraphModule, node: Any) -> None:
    """Write over a result that nothing else reads, while it is still in the cache."""
    if node.target not in _WRITING_TO or node.kwargs:
        return
    for term in node.all_input_nodes:
        is_fresh = term.target == aten.bmm.default or term.target in _WRITING_TO.values()
        if is_fresh and len(term.users) == 1 and _layout(term) == _layout(node):
            node.target, node.args = _WRITING_TO[node.target], (term, *node.args)
            return
