"""Whether an engine gives a template its content in parts. Engines tell by its syntax tree, and do not run it."""

import re
from collections.abc import Collection, Iterator

from jinja2 import nodes

from vocabsmith.traffic.workload.template_runner import parse_template

_MEDIA_WORDS = re.compile("image|audio|video|vision")


def vllm_gives_parts(source: str) -> bool:
    """Whether the template has a loop over a message's content, as vLLM looks for one.

    The loop may be over the content itself, over a macro's parameter that is given it, or over any `content` outside
    a macro.
    """
    tree = parse_template(source)
    loops = list(tree.find_all(nodes.For))
    lists = _names_for_messages(tree)
    messages = {_name(loop.target) for loop in loops if _name(_underlying(loop.iter)) in lists} - {""}
    if any(_is_content(loop.iter, messages) for loop in loops):
        return True

    calls: dict[str, list[nodes.Call]] = {}
    for call in tree.find_all(nodes.Call):
        calls.setdefault(_name(call.node), []).append(call)
    in_macros: set[int] = set()
    for macro in tree.find_all(nodes.Macro):
        parameters = set(_parameters_given_content(macro, calls.get(macro.name, []), messages))
        for loop in macro.find_all(nodes.For):
            in_macros.add(id(loop))
            if _name(loop.iter) in parameters:
                return True
    return any(_name(loop.iter) == "content" and id(loop) not in in_macros for loop in loops)


def sglang_keeps_parts(source: str) -> bool:
    """Whether the template speaks of media, or loops over the content of a message with one of three usual names."""
    if _MEDIA_WORDS.search(source):
        return True
    return any(_is_content(loop.iter, ("message", "msg", "m")) for loop in parse_template(source).find_all(nodes.For))


def _names_for_messages(tree: nodes.Template) -> set[str]:
    """Return `messages` and each name that is set to some of them, such as `rest` or `ns.rest`."""
    targets: dict[str, list[str]] = {}  # By the name of what is assigned.
    for assignment in tree.find_all(nodes.Assign):
        target, value = _name(assignment.target), assignment.node
        if not target:
            continue
        targets.setdefault(_name(_underlying(value)), []).append(target)
        if isinstance(value, nodes.Call) and _name(value.node) == "namespace":
            for keyword in value.kwargs:
                targets.setdefault(_name(_underlying(keyword.value)), []).append(f"{target}.{keyword.key}")
    names = ["messages"]
    for name in names:  # It grows as we go.
        names += targets.pop(name, [])
    return set(names)


def _parameters_given_content(macro: nodes.Macro, calls: list[nodes.Call], messages: Collection[str]) -> Iterator[str]:
    parameters = [parameter.name for parameter in macro.args]
    for call in calls:
        given = dict(zip(parameters, call.args, strict=False)) | {item.key: item.value for item in call.kwargs}
        yield from (name for name in parameters if name in given and _is_content(given[name], messages))


def _is_content(node: nodes.Node, messages: Collection[str]) -> bool:
    """Whether an expression is `message.content` or `message['content']`, perhaps filtered or sliced."""
    node = _underlying(node)
    if isinstance(node, nodes.Getattr):
        return node.attr == "content" and _name(node.node) in messages
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        return bool(node.arg.value == "content" and _name(node.node) in messages)
    return False


def _underlying(node: nodes.Node) -> nodes.Node:
    """Return an expression without its filters, tests and slices: `messages` for `messages[1:] | reverse`."""
    while True:
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        inner = getattr(node, "node", None)
        if inner is None or not (is_slice or isinstance(node, nodes.Filter | nodes.Test)):
            return node
        node = inner


def _name(node: nodes.Node) -> str:
    """Return the name of a variable, such as "rest" or "ns.rest". It is empty for any other expression."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.NSRef):
        return f"{node.name}.{node.attr}"
    if isinstance(node, nodes.Getattr) and (owner := _name(node.node)):
        return f"{owner}.{node.attr}"
    return ""
