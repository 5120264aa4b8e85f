"""Checks the JMESPath condition of `--where`, and finds the keys that it reads."""

from collections.abc import Iterator
from typing import TypedDict, cast

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions

from stream_learner.settings.base import suggestion

#: In these, each part goes on from the result of the one before.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection")

Keys = tuple[str, ...]


class _Node(TypedDict):
    type: str
    value: str
    children: "list[_Node]"


def where_paths(condition: str) -> list[Keys]:
    """The paths into a record that it reads. Raises ValueError if it could never be evaluated."""
    try:
        tree = cast("_Node", jmespath.compile(condition).parsed)
    except (JMESPathError, RecursionError) as error:
        cause = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
        raise ValueError(
            f"not JMESPath ({cause}); write it like op == 'c' && score > `3`"
        ) from None
    return list(dict.fromkeys(_paths(tree, ())))


def _paths(node: _Node, at: Keys | None) -> Iterator[Keys]:
    """`at` leads to what the node is applied to. It is None if no path does."""
    kind = node["type"]
    if kind == "field" and at is not None:
        yield (*at, node["value"])
    if kind == "function_expression":  # JMESPath itself finds out only at the first record
        known = [name.removeprefix("_func_") for name in vars(Functions) if "_func_" in name]
        if node["value"] not in known:
            raise ValueError(f"no function {node['value']}(){suggestion(node['value'], known)}")
    if kind != "slice":  # its children are numbers
        for number, child in enumerate(node["children"]):
            yield from _paths(child, None if kind == "expref" else at)
            if kind.endswith(_CHAINS) and not (number and kind == "filter_projection"):
                at = None if kind == "value_projection" else _end(child, at)


def _end(node: _Node, at: Keys | None) -> Keys | None:
    """The path to its result, where a list's items have the list's path."""
    if node["type"] == "field" and at is not None:
        return (*at, node["value"])
    if node["type"] not in ("subexpression", "index_expression", "index", "flatten"):
        return None
    for child in node["children"]:
        at = _end(child, at)
    return at
