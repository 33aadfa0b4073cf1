"""Turn the tree of a Claude Code session into its calls, each with the prompt that was sent."""

from dataclasses import dataclass, replace

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.agent_sessions import Thread, is_copy, note_lack
from vocabsmith.traffic.logs.formats.chat_shapes import label_in, stored_messages, text_content
from vocabsmith.traffic.logs.formats.claude_code_tree import Node, Preamble, TranscriptTree, writer_of
from vocabsmith.traffic.logs.model import ANTHROPIC, Message, Request

_UNWORDED = "of Claude Code's left out, such as a file or a reminder: this version does not log what it sent for one"
_NO_PREAMBLE = Preamble([], None)


@dataclass(frozen=True, slots=True)
class _Context:
    """What a session holds at a node."""

    thread: Thread
    said: tuple[Node, ...] = ()  # By the user's side, since the last reply.
    time: float | None = None
    model: str | None = None  # The last to reply.

    def as_sent(self, line: LogEntry) -> Thread:
        """Return the thread with what was said: a message of the user's, attachments first, and one of the system's."""
        attached_first = sorted(self.said, key=lambda node: node.sent_as != "user")
        texts = [text for node in attached_first if node.sent_as != "system" for text in node.blocks.texts]
        reminders = [text for node in self.said if node.sent_as == "system" for text in node.blocks.texts]
        messages = []
        if texts:
            messages.append({"role": "user", "content": text_content(texts)})
        if reminders:
            bare = [text.removeprefix("<system-reminder>\n").removesuffix("\n</system-reminder>") for text in reminders]
            messages.append({"role": "system", "content": "\n\n".join(bare)})
        return self.thread.plus(stored_messages(line, messages))


def session_calls(entry: LogEntry, tree: TranscriptTree) -> list[Request]:
    """Return the calls that a session made: one for each reply, and one for each prompt that got none."""
    contexts: dict[Node, _Context] = {}
    calls: list[tuple[Node, Request]] = []
    last_asides: dict[Node, Node] = {}  # The end of the asides after a node.
    anchors: dict[Node, Node] = {}  # The node that an aside comes after.
    for node in tree.nodes:
        before = _Context(Thread.of()) if node.parent is None else contexts[node.parent]
        contexts[node], call = _advance(before, node)
        if call is not None:
            calls.append((node, call))
        if node.is_aside and node.parent is not None:
            anchors[node] = anchors.get(node.parent, node.parent)
            last_asides[anchors[node]] = node
    for node in tree.nodes:
        if node.is_prompt and not node.is_followed:
            context = contexts[last_asides.get(node, node)]
            request = replace(node.line.request, time=context.time, model=context.model, usage=None, api=ANTHROPIC)
            if not is_copy(entry, ("unanswered", node.line.outer["uuid"], node.time), request.place):
                calls.append((node, context.as_sent(node.line).call(request, [])[0]))

    if calls and tree.unworded_attachments and not tree.has_worded_attachments:
        place = tree.unworded_attachments[0].request.place
        entry.ledger.note("attachment", _UNWORDED, place, len(tree.unworded_attachments))
    return _with_preambles(entry, tree, calls)


def _advance(before: _Context, node: Node) -> tuple[_Context, Request | None]:
    """Return the context after a node, and the call that it was the reply to, if any."""
    line, blocks = node.line, node.blocks
    results = stored_messages(line, blocks.tool_results)
    time = max((time for time in (before.time, node.time) if time is not None), default=None)
    if node.role == "user":
        return _Context(before.thread.plus(results), (*before.said, node), time, before.model), None

    prompt = before.as_sent(line)
    reply = stored_messages(line, blocks.messages("assistant")[len(blocks.tool_results) :])
    if node.call_id is None:
        return _Context(prompt.plus(reply + results), time=time, model=before.model), None
    model = label_in(nested_value(line.outer, "message", "model"))
    # A reply's line has the time at which its first block was done. The call was sent when its prompt was whole.
    sent = line.request.time if before.time is None else before.time
    call, thread = prompt.call(replace(line.request, time=sent, model=model, usage=node.usage, api=ANTHROPIC), reply)
    after = _Context(thread.plus(results), time=time, model=model)
    if not prompt.length:
        line.note("call", "left out, since the log lacks its prompt")
        return after, None
    if is_copy(line, (node.call_id, *map(id, reply)), call.place):
        return after, None
    return after, call


def _with_preambles(entry: LogEntry, tree: TranscriptTree, calls: list[tuple[Node, Request]]) -> list[Request]:
    """Give each call its system prompt and its tools, where the log has them."""
    histories: dict[tuple[int, ...], list[Message]] = {}  # So that calls go on sharing their lists.
    lacks_system_prompt = lacks_tools = False
    requests = []
    for node, call in calls:
        preamble = _preamble_of(tree, node)
        key = (id(call.history), *map(id, preamble.system))
        if key not in histories:
            histories[key] = [*preamble.system, *call.history]
        length = len(preamble.system) + call.length
        requests.append(replace(call, history=histories[key], length=length, tools=preamble.tools))
        lacks_system_prompt |= not preamble.system
        lacks_tools |= preamble is _NO_PREAMBLE or (not preamble.tools and bool(node.blocks.tool_calls))
    note_lack(entry, system_prompt=lacks_system_prompt, tools=lacks_tools)
    return requests


def _preamble_of(tree: TranscriptTree, node: Node) -> Preamble:
    """Return the preamble of a call. A snapshot that has no tools is written again with them, after the first reply."""
    exact = tree.preamble_of_request(node.line)
    if exact is not None:
        return exact
    snapshots = [preamble for writer, preamble in tree.preambles if writer == writer_of(node.line)]
    if not snapshots:
        return _NO_PREAMBLE
    latest = node.preamble or snapshots[0 if node.call_id else -1]
    position = next(index for index, preamble in enumerate(snapshots) if preamble is latest)
    nearest_first = [*snapshots[position:], *reversed(snapshots[:position])]
    return next((preamble for preamble in nearest_first if preamble.tools), latest)
