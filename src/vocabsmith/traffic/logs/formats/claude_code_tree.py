"""Join the lines of a Claude Code transcript into a tree, in which the path to a reply is the prompt that it answered.

Each line names its parent, but the lines alone are not that tree. A reply has a line for each of its blocks, and the
result of each of its tool calls hangs from that call's line, so the next reply's path has only one of them:

    user - text - call a - call b - result b - next reply
                       \\ result a

So the blocks of a reply and all their results make one node.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vocabsmith.traffic.logs.entries import LogEntry, nested_value
from vocabsmith.traffic.logs.formats.agent_sessions import LOST_PAST, SUMMARISED
from vocabsmith.traffic.logs.formats.chat_shapes import (
    SortedBlocks,
    label_in,
    note_left_out,
    object_in,
    objects_in,
    stored_tools,
    string_in,
)
from vocabsmith.traffic.logs.messages import read_message
from vocabsmith.traffic.logs.model import BadRecord, LoggedUsage, Message
from vocabsmith.traffic.logs.usage import read_usage

# How the lines start that Claude Code keeps for the next prompt, and does not send by themselves.
_LOCAL_TEXTS = ("<command-name>", "<local-command-", "<bash-", "[Request interrupted")
_CACHE_MARK = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__"  # It stands among the parts of a system prompt, and is not sent.
_CLEARED = "where Claude Code cleared or replaced old tool results: later prompts are counted with them, so too long"


@dataclass(frozen=True)
class Preamble:
    """What a request has before its messages."""

    system: list[Message]
    tools: list[Any] | None


@dataclass(eq=False, kw_only=True)
class Node:
    """A reply with the results of its tool calls, or a piece of what the user's side said."""

    line: LogEntry  # Its first.
    parent: "Node | None"
    role: str = "user"
    blocks: SortedBlocks = field(default_factory=SortedBlocks)
    time: float | None = None  # When the last line of the user's side was written.
    is_aside: bool = False  # It goes along with a prompt, as a reminder does, and neither sends nor ends one.
    is_prompt: bool = False  # Claude Code sends the conversation once it has this.
    is_followed: bool = False  # By anything but asides.
    sent_as: str | None = None  # The role of an attachment's text, if the log says.

    call_id: tuple[str, str | None] | None = None  # If a model wrote it: the ids of the message and the request.
    usage: LoggedUsage | None = None
    preamble: Preamble | None = None  # The latest that was logged before it.


class TranscriptTree:
    """The nodes of a session, each after its parent."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.preambles: list[tuple[Any, Preamble]] = []  # Each with its writer, in the order of the file.
        self.unworded_attachments: list[LogEntry] = []
        self.has_worded_attachments = False
        self._shapes: dict[str | None, Preamble] = {}  # By their hashes, and by the ids of the requests that had them.
        self._node_of_line: dict[str, Node | None] = {}
        self._node_of_tool_call: dict[str, Node] = {}
        self._latest: dict[Any, Node | None] = {}  # By writer.
        self._latest_preamble: dict[Any, Preamble] = {}  # By writer.
        self._kept_after: dict[str, list[str]] = {}  # The lines that a compaction keeps, by the line that they follow.

    def add(self, line: LogEntry) -> None:
        """Take in one line. If it is bad, its children go on from its parent."""
        fields = line.outer
        uuid = label_in(fields.get("uuid"))
        if uuid is None and fields["type"] in ("user", "assistant"):
            raise BadRecord("has a message without a `uuid`")
        if uuid is None or fields["type"] == "content-replacement":
            self._add_bookkeeping(line)
            return
        if uuid in self._node_of_line:  # A session that is resumed may write its lines again.
            return
        parent = self._node_of_line[uuid] = self._parent(line)
        node = parent
        if fields["type"] == "assistant":
            node = self._add_reply(line, parent)
        elif fields["type"] == "user":
            node = self._add_user(line, parent)
        elif fields["type"] == "attachment":
            node = self._add_attachment(line, parent)
        elif fields["type"] == "system":
            node = self._add_system(line, parent)
        if uuid in self._kept_after:
            node = self._graft(self._kept_after.pop(uuid), node)
        self._node_of_line[uuid] = self._latest[writer_of(line)] = node

    def preamble_of_request(self, line: LogEntry) -> Preamble | None:
        """Return the preamble that was logged for the very request that a reply's line answers."""
        reference = label_in(line.outer.get("requestref"))
        return self._shapes.get(reference) if reference else None

    def _parent(self, line: LogEntry) -> Node | None:
        uuid = label_in(line.outer.get("parentuuid"))
        if uuid is None or uuid in self._node_of_line:
            return self._node_of_line.get(uuid or "")
        latest = self._latest.get(writer_of(line))
        if latest is None:
            line.note("session", LOST_PAST)
        else:
            line.note("line", "with a parent that its file lacks, read as going on from the line before")
        return latest

    def _new(self, node: Node) -> Node:
        self.nodes.append(node)
        if not node.is_aside:
            _mark_followed(node.parent)
        return node

    def _add_reply(self, line: LogEntry, parent: Node | None) -> Node | None:
        message = object_in(line.outer.get("message"), "message")
        if line.outer.get("isapierrormessage"):
            line.note("call", "left out as a failed call")
            _mark_followed(parent)
            return parent
        blocks = _blocks(line, "assistant", message.get("content"))
        if message.get("model") == "<synthetic>":  # Claude Code wrote it, and sends it with later prompts.
            return self._new(Node(line=line, parent=parent, role="assistant", blocks=blocks))

        call_id = (label_in(message.get("id")) or line.outer["uuid"], label_in(line.outer.get("requestid")))
        earlier = _past_asides(parent)
        latest = _past_asides(self._latest.get(writer_of(line)))
        if latest is not None and latest.call_id == call_id and latest.parent is parent:
            earlier = parent = latest  # Its lines are siblings, and no chain.
        if earlier is not None and earlier.call_id == call_id:
            node, end = earlier, parent
            _merge(node.blocks, blocks)
        else:
            preamble = self._latest_preamble.get(writer_of(line))
            node = Node(line=line, parent=parent, role="assistant", blocks=blocks, call_id=call_id, preamble=preamble)
            end = self._new(node)
        node.usage = read_usage(message.get("usage")) or node.usage  # Only the last line has all the output tokens.
        node.is_prompt = False
        self._node_of_tool_call |= {call["id"]: node for call in blocks.tool_calls if label_in(call.get("id"))}
        return end

    def _add_user(self, line: LogEntry, parent: Node | None) -> Node | None:
        blocks = _blocks(line, "user", object_in(line.outer.get("message"), "message").get("content"))
        results, blocks.tool_results = blocks.tool_results, []
        for result in results:
            reply = self._node_of_tool_call.get(result.get("tool_call_id", ""))
            if reply is None:
                blocks.tool_results.append(result)
            elif all(known["tool_call_id"] != result["tool_call_id"] for known in reply.blocks.tool_results):
                reply.blocks.tool_results.append(result)
                reply.time = line.request.time
                reply.is_prompt = len(reply.blocks.tool_results) == len(reply.blocks.tool_calls)
        if not blocks.texts and not blocks.tool_results:
            return parent
        is_aside = bool(line.outer.get("ismeta"))
        is_local = line.outer.get("iscompactsummary") or any(text.startswith(_LOCAL_TEXTS) for text in blocks.texts)
        node = Node(line=line, parent=parent, blocks=blocks, time=line.request.time, is_aside=is_aside)
        node.is_prompt = not is_aside and not is_local
        return self._new(node)

    def _add_attachment(self, line: LogEntry, parent: Node | None) -> Node | None:
        """Add what Claude Code attaches to a prompt, such as a file or a reminder. Only later versions log its text."""
        attachment = object_in(line.outer.get("attachment"), "attachment")
        if attachment.get("type") == "prompt_snapshot":
            self._add_snapshot(line, attachment)
            return parent
        contents = [piece.get("content") or "" for piece in objects_in(line.outer.get("rendered"), "rendered")]
        if contents:
            self.has_worded_attachments = True
        elif attachment.get("type") == "queued_command":  # What the user typed while the agent was at work.
            contents = [attachment.get("prompt") or ""]
        else:
            self.unworded_attachments.append(line)
        blocks = SortedBlocks()
        for content in contents:
            blocks.texts += _blocks(line, "user", content).texts
        if not blocks.texts:
            return parent
        node = Node(line=line, parent=parent, blocks=blocks, time=line.request.time, is_aside=True)
        node.sent_as = label_in(line.outer.get("renderedrole"))
        return self._new(node)

    def _add_snapshot(self, line: LogEntry, snapshot: Mapping[str, Any]) -> None:
        parts = snapshot.get("systemPrompt") or []
        parts = [snapshot.get("cliPrefix"), *(parts if isinstance(parts, list) else [parts])]
        texts = [part for part in parts if string_in(part, "systemPrompt") not in ("", _CACHE_MARK)]
        tools = [_snapshot_tool(tool) for tool in objects_in(snapshot.get("tools"), "tools")]
        self._keep_preamble(line, _preamble(line, texts, tools))

    def _keep_preamble(self, line: LogEntry, preamble: Preamble) -> None:
        self._latest_preamble[writer_of(line)] = preamble
        self.preambles.append((writer_of(line), preamble))

    def _add_system(self, line: LogEntry, parent: Node | None) -> Node | None:
        """Add a line about the session. Most are only for the screen."""
        fields = line.outer
        if fields.get("subtype") == "local_command":
            blocks = _blocks(line, "user", fields.get("content") or "")
            return self._new(Node(line=line, parent=parent, blocks=blocks, time=line.request.time))
        if fields.get("subtype") == "microcompact_boundary":
            line.note("place", _CLEARED)
        if fields.get("subtype") != "compact_boundary":
            return parent
        line.note("place", SUMMARISED)
        _mark_followed(self._node_of_line.get(label_in(fields.get("logicalparentuuid")) or ""))
        metadata = object_in(fields.get("compactmetadata"), "compactMetadata")
        kept = object_in(metadata.get("preservedMessages") or metadata.get("preservedSegment"), "preservedMessages")
        anchor = label_in(kept.get("anchorUuid"))
        if anchor:
            self._kept_after[anchor] = self._kept_lines(kept)
        return None

    def _kept_lines(self, kept: Mapping[str, Any]) -> list[str]:
        """Return the ids of the lines that a compaction keeps. It lists them, or gives the first and the last."""
        if isinstance(kept.get("uuids"), list):
            return [uuid for uuid in kept["uuids"] if label_in(uuid) in self._node_of_line]
        head, node = (self._node_of_line.get(label_in(kept.get(key)) or "") for key in ("headUuid", "tailUuid"))
        uuids = [kept.get("tailUuid", "")]
        while node is not None and head is not None:
            uuids.append(node.line.outer["uuid"])
            if node is head:
                return uuids[::-1]
            node = node.parent
        return []

    def _graft(self, uuids: list[str], end: Node | None) -> Node | None:
        """Put a copy of some lines' nodes after a node, and return the last. No model was called for a copy."""
        copies: dict[Node, Node] = {}
        for uuid in dict.fromkeys(uuids):
            node = self._node_of_line[uuid]
            if node is None:
                continue
            if node not in copies:
                end = copies[node] = self._new(replace(node, parent=end, call_id=None, is_prompt=False))
            self._node_of_line[uuid] = copies[node]
        return end

    def _add_bookkeeping(self, line: LogEntry) -> None:
        fields = line.outer
        if fields["type"] == "api-request-shape":
            shape = object_in(fields.get("shape"), "shape")
            self._shapes[label_in(fields.get("shapehash"))] = _preamble(line, shape.get("system"), shape.get("tools"))
        elif fields["type"] == "api-request" and label_in(fields.get("shapehash")) in self._shapes:
            self._shapes[label_in(fields.get("id"))] = self._shapes[label_in(fields.get("shapehash"))]
        elif fields["type"] == "content-replacement":
            line.note("place", _CLEARED)
        elif fields["type"] == "fork-context-ref":
            line.note("session", LOST_PAST)


def writer_of(line: LogEntry) -> tuple[bool, str | None]:
    """Return what tells the lines of the main agent from those of each subagent."""
    return bool(line.outer.get("issidechain")), label_in(line.outer.get("agentid"))


def _past_asides(node: Node | None) -> Node | None:
    while node is not None and node.is_aside:
        node = node.parent
    return node


def _mark_followed(node: Node | None) -> None:
    if (followed := _past_asides(node)) is not None:
        followed.is_followed = True


def _blocks(line: LogEntry, role: str, content: Any) -> SortedBlocks:
    """Sort the content of a message in Anthropic's format."""
    if content is None:
        raise BadRecord("has a message without `content`")
    blocks = SortedBlocks()
    for message in read_message({"role": role, "content": content}, line.note):
        if message["role"] == "tool":
            blocks.tool_results.append(dict(message))
            continue
        text = message.get("content") or []
        blocks.texts += [text] if isinstance(text, str) else [part["text"] for part in text]
        blocks.tool_calls += message.get("tool_calls", [])
        if message.get("reasoning_content"):
            blocks.thoughts.append(message["reasoning_content"])
        elif nested_value(content, 0, "type") == "thinking":  # It has only a signature.
            note_left_out(line, "encrypted reasoning")
    return blocks


def _merge(reply: SortedBlocks, more: SortedBlocks) -> None:
    """Add the blocks of a reply's next line. Some versions repeat the earlier ones there."""
    reply.texts += [text for text in more.texts if text not in reply.texts]
    reply.thoughts += [thought for thought in more.thoughts if thought not in reply.thoughts]
    reply.tool_calls += [call for call in more.tool_calls if call not in reply.tool_calls]


def _snapshot_tool(tool: Mapping[str, Any]) -> Any:
    return tool["schema"] if nested_value(tool, "schema", "input_schema") else tool


def _preamble(line: LogEntry, system: Any, tools: Any) -> Preamble:
    messages = line.read_message({"role": "system", "content": system}) if system else []
    return Preamble(messages, stored_tools(line, tools))
