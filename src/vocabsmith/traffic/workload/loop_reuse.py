"""Render a conversation's next turn without running the template over its whole past again.

A loop that `loop_analysis` finds to be local keeps what each pass printed. In the next rendering a pass is skipped,
and its old text is used, if all that it reads is as it was. All else in the template runs every time.
"""

import itertools
import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.runtime import LoopContext, Macro
from jinja2.utils import Namespace

from vocabsmith.traffic.workload.loop_analysis import LoopInputs, loop_inputs, outer_loops
from vocabsmith.traffic.workload.template import first_true

_LEAST_REUSED = 3  # Passes. Fewer are run again sooner than they are looked up.


class _Run(NamedTuple):
    """What one run of a loop read and printed."""

    lists: list[Any]  # Its items, and then the indexed lists.
    variables: str | None  # The others, as JSON. None if they cannot be compared.
    texts: list[str]  # By pass.


class _Loop:
    """One loop of a template. The template calls `start`, `is_skipped` before each pass, and `finish`."""

    def __init__(self, inputs: LoopInputs, output: list[str], functions: Sequence[Any]) -> None:
        """`output` is what the template has printed so far. `functions` are its globals, which keep no state."""
        self._inputs = inputs
        self._output = output
        self._functions = functions
        self._last = self._running = _Run([], None, [])
        self._reused = range(0)
        self._pass_start: int | None = None  # In `output`, for the pass that is running.

    def start(self, items: Any, indexed: list[Any], whole: list[Any]) -> Any:
        """Work out which passes need not run, and return the items without most of theirs."""
        lists = [items, *indexed]
        is_short = type(items) is list and len(items) < _LEAST_REUSED
        self._running = _Run(lists, None if is_short else self._as_json(whole), [])
        self._pass_start = None
        self._reused = range(0)
        if self._running.variables is not None and self._running.variables == self._last.variables:
            shared = min(map(_shared_items, self._last.lists, lists))
            # The first passes run too, since `messages[loop.index0 - 1]` there is the last message.
            self._reused = range(self._inputs.reach, shared - self._inputs.reach)
        if len(self._reused) < _LEAST_REUSED:
            self._reused = range(0)
            return items
        # The first and the last stay, to be the `nextitem` and the `previtem` of their neighbours.
        return items[: self._reused.start + 1] + items[self._reused.stop - 1 :]

    def is_skipped(self, loop: LoopContext) -> bool:
        """Return whether this pass is the first of those that need not run. If so, print them all and step past."""
        self._end_pass()
        if loop.index0 not in self._reused:
            self._pass_start = len(self._output)
            return False
        texts = self._last.texts[self._reused.start : self._reused.stop]
        self._output.extend(texts)
        self._running.texts.extend(texts)
        next(loop)
        loop.index0 = self._reused.stop - 1
        return True

    def finish(self, _: None) -> bool:
        self._end_pass()
        self._last = self._running
        return False

    def _end_pass(self) -> None:
        if self._pass_start is not None:
            text = "".join(self._output[self._pass_start :])
            self._output[self._pass_start :] = [text]  # One part, as it will be when the pass is skipped.
            self._running.texts.append(text)
            self._pass_start = None

    def _as_json(self, values: list[Any]) -> str | None:
        """Return variables in a form that can be compared, or None if a pass could change one, as it can a cycler."""
        try:
            return json.dumps(values, default=self._stand_in)
        except (TypeError, ValueError):
            return None

    def _stand_in(self, value: Any) -> Any:
        """Return what stands in JSON for one of Jinja's own values."""
        if isinstance(value, jinja2.Undefined):
            return {"\0undefined": None}
        if isinstance(value, Macro):
            return {"\0macro": value.name}
        if isinstance(value, Namespace) and not self._inputs.sets_attributes:
            return {"\0namespace": value._Namespace__attrs}
        for number, function in enumerate(self._functions):
            if value is function:
                return {"\0function": number}
        raise TypeError


def _shared_items(old: Any, new: Any) -> int:
    """Return how many items two lists start with alike. Anything but a list has none."""
    if type(old) is not list or type(new) is not list:
        return 0
    dicts = first_true(map(operator.is_not, map(type, new), itertools.repeat(dict)), default=len(new))
    for index in itertools.compress(range(dicts), map(operator.is_not, old, new)):
        # Equal dicts may differ in the order of their keys, which a template prints.
        if repr(old[index]) != repr(new[index]):
            return index
    return min(len(old), dicts)


class ReusingTemplate:
    """A template that prints what Jinja's own would, and is quicker if each conversation goes on from the last."""

    def __init__(self, environment: jinja2.Environment, source: str) -> None:
        self._environment = environment
        self._output: list[str] = []
        tree = environment.parse(source)
        macros = list(tree.find_all(nodes.Macro))
        for statements, loop in outer_loops(tree.body):
            inputs = loop_inputs(loop, macros)
            if inputs.is_local:
                self._add_reuse(loop, statements, inputs)
        tree.set_environment(environment)
        self._template = environment.from_string(tree)
        self._template.globals = dict(environment.globals)  # Each rendering copies them, which is slow for a ChainMap.

    def render_parts(self, variables: Mapping[str, Any]) -> list[str]:
        """Return the text in parts. Those of a pass that was skipped are the same strings as the last time."""
        self._output.clear()
        for text in self._template.generate(variables):
            self._output.append(text)
        return list(self._output)

    def _add_reuse(self, loop: nodes.For, statements: list[nodes.Node], inputs: LoopInputs) -> None:
        """Rewrite a loop in the syntax tree, as if it read:

        {% for item in items | start(indexed, whole) %}{% if loop | is_skipped %}{% continue %}{% endif %}...
        {% endfor %}{% if none | finish %}{% endif %}
        """
        state = _Loop(inputs, self._output, list(self._environment.globals.values()))
        loop.iter = self._call(state.start, loop.iter, _list_of(inputs.indexed), _list_of(inputs.whole))
        is_skipped = self._call(state.is_skipped, nodes.Name("loop", "load"))
        loop.body.insert(0, nodes.If(is_skipped, [nodes.Continue()], [], []))
        place = next(index for index, statement in enumerate(statements) if statement is loop)
        statements.insert(place + 1, nodes.If(self._call(state.finish, nodes.Const(None)), [], [], []))

    def _call(self, method: Any, first: nodes.Node, *others: nodes.Node) -> nodes.Filter:
        """Return a node that calls a method. It is a filter whose name no template can spell."""
        name = f"reuse {len(self._environment.filters)}"
        # A filter that takes the context is never run at compile time, as one with constant arguments would be.
        self._environment.filters[name] = jinja2.pass_context(lambda _, *arguments: method(*arguments))
        return nodes.Filter(first, name, list(others), [], None, None)


def _list_of(variables: set[str]) -> nodes.List:
    return nodes.List([nodes.Name(name, "load") for name in sorted(variables)])
