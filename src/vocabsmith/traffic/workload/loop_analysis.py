"""Find the loops of a chat template in which each pass prints the same however the conversation goes on.

That holds if a pass leaves nothing behind for later ones, and reads of the list only its own item and near ones.
All else that it reads is listed, so that it can be compared from one rendering to the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jinja2 import nodes

# What `loop` may be asked. The rest, such as `length`, depends on items that are far ahead.
_NEAR_ATTRIBUTES = ("first", "last", "index", "index0", "previtem", "nextitem", "cycle")
_NO_VARIABLES = ("loop", "caller", "varargs", "kwargs")  # Jinja binds these itself.


@dataclass
class LoopInputs:
    """What one pass of a loop reads, besides its item. It may list too much, such as a variable of the pass itself."""

    whole: set[str] = field(default_factory=set)  # Variables that it may read all of.
    indexed: set[str] = field(default_factory=set)  # Lists that it reads as `messages[0]` or `messages[loop.index]`.
    reach: int = 1  # The most by which such an index is off the pass's own, or off 0.
    sets_attributes: bool = False  # It assigns to a namespace, which is harmless only if it made that itself.
    is_local: bool = True  # If not, a pass depends on more than these inputs.


def outer_loops(statements: list[nodes.Node]) -> Iterator[tuple[list[nodes.Node], nodes.For]]:
    """Yield each loop that prints straight to the template's output, with the list of statements that holds it."""
    for statement in list(statements):
        if isinstance(statement, nodes.For):
            yield statements, statement
        elif isinstance(statement, nodes.If):
            for branch in (statement.body, statement.else_, *(other.body for other in statement.elif_)):
                yield from outer_loops(branch)


def loop_inputs(loop: nodes.For, macros: Sequence[nodes.Macro]) -> LoopInputs:
    """Return what a loop's passes read. `macros` are all those of the template, since a pass may call any."""
    inputs = LoopInputs()
    has_ambiguous_macros = len({macro.name for macro in macros}) < len(macros)
    if loop.test or loop.else_ or loop.recursive or has_ambiguous_macros:
        inputs.is_local = False
    for statement in loop.body:
        _visit(statement, inputs, means_this_loop=True)
    for macro in macros:
        _visit(macro, inputs, means_this_loop=False)
    inputs.indexed -= inputs.whole
    return inputs


def _visit(node: nodes.Node, inputs: LoopInputs, *, means_this_loop: bool) -> None:
    """Add what a node reads to `inputs`. `means_this_loop` says whether `loop` and `break` there are the loop's own."""
    if isinstance(node, nodes.For):
        for child in node.iter_child_nodes(exclude=("body",)):
            _visit(child, inputs, means_this_loop=means_this_loop)
        for child in node.body:
            _visit(child, inputs, means_this_loop=False)
        return
    if _loop_attribute(node) in _NEAR_ATTRIBUTES:
        return
    if isinstance(node, nodes.Getitem) and isinstance(node.node, nodes.Name) and node.node.name not in _NO_VARIABLES:
        distance = _index_distance(node.arg, means_this_loop=means_this_loop)
        if distance is not None and node.node.name != "self":
            inputs.indexed.add(node.node.name)
            inputs.reach = max(inputs.reach, distance)
            return

    if isinstance(node, nodes.Name):
        if node.name == "self" or (node.name == "loop" and means_this_loop):
            inputs.is_local = False
        elif node.name not in _NO_VARIABLES:
            inputs.whole.add(node.name)
    elif isinstance(node, nodes.NSRef):
        inputs.whole.add(node.name)
        inputs.sets_attributes = True
    elif isinstance(node, nodes.Block) or (isinstance(node, nodes.Break) and means_this_loop):
        inputs.is_local = False
    for child in node.iter_child_nodes():
        _visit(child, inputs, means_this_loop=means_this_loop)


def _loop_attribute(node: nodes.Node) -> str | None:
    """Return "last" for `loop.last`, and so on. None for any other node."""
    if isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name) and node.node.name == "loop":
        return node.attr
    return None


def _index_distance(index: nodes.Node, *, means_this_loop: bool) -> int | None:
    """Return the most by which an index is off 0 or off the pass's own, as 2 for `loop.index + 1`. None if unknown."""
    if isinstance(index, nodes.Const):
        return index.value if type(index.value) is int and index.value >= 0 else None
    if not means_this_loop:
        return None
    if isinstance(index, nodes.Add | nodes.Sub) and isinstance(index.right, nodes.Const):
        offset = _index_distance(index.right, means_this_loop=False)
        start = _index_distance(index.left, means_this_loop=True)
        if offset is None or start is None or _loop_attribute(index.left) is None:
            return None
        return start + offset
    return {"index0": 0, "index": 1}.get(_loop_attribute(index) or "")
