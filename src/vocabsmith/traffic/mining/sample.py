"""Draw the conversations that a patch is mined on, where all of them have too much text to index."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from vocabsmith.traffic.workload.prompts import ROOT, Prompts, Segments, path_below
from vocabsmith.traffic.workload.split import Sides

_FEWEST_GROUPS = 20  # A sample of fewer whole groups would say little about the others.


def draw_sample(prompts: Prompts, sides: Sides, *, size: int, min_conversations: int, seed: int) -> list[int]:
    """Return the numbers of the conversations to mine: all, or a sample with up to `size` bytes of distinct text.

    `prompts` are those of the mined side. Whole groups are drawn, unless few would fit: then each group gives one
    conversation in turn. It has `min_conversations` groups even if they do not fit, or no literal would qualify.
    """
    everyone = list(range(len(sides.mined)))
    sizes = [len(text.encode()) for text in prompts.segments]
    if sum(sizes) <= size:
        return everyone

    def lot(number: int) -> bytes:  # By content, so that the order of the files has no say.
        return hashlib.sha256(f"{seed} {sides.mined[number].digest}".encode()).digest()

    members: dict[int, list[int]] = {}
    for number in sorted(everyone, key=lot):
        members.setdefault(sides.groups[number], []).append(number)
    # Each group's own first conversation draws its lot. The best of all its members' would favour large groups.
    groups = sorted(members.values(), key=lambda group: lot(min(group, key=lambda number: sides.mined[number].digest)))

    drawn = _fitting(groups, prompts, sizes, size)
    if drawn >= min(max(_FEWEST_GROUPS, min_conversations), len(groups)):
        return sorted(itertools.chain.from_iterable(groups[:drawn]))
    in_turn = [number for turn in itertools.zip_longest(*groups) for number in turn if number is not None]
    drawn = _fitting(([number] for number in in_turn), prompts, sizes, size)
    return sorted(in_turn[: max(drawn, min(min_conversations, len(groups)), 1)])


def _fitting(lots: Iterable[Sequence[int]], prompts: Prompts, sizes: Sequence[int], size: int) -> int:
    """Return how many of these lots of conversations, from the first on, have `size` bytes of distinct text at most."""
    last_nodes: dict[int, list[int]] = {}  # By conversation.
    for request in prompts.requests:
        last_nodes.setdefault(request.conversation, []).append(request.node)
    visited, segments = {ROOT}, set()
    total = count = 0
    for conversations in lots:
        for node in itertools.chain.from_iterable(last_nodes.get(number, ()) for number in conversations):
            while node not in visited:
                visited.add(node)
                if (segment := prompts.segment_of[node]) not in segments:
                    segments.add(segment)
                    total += sizes[segment]
                node = prompts.parents[node]
        if total > size:
            break
        count += 1
    return count


def prompts_of(conversations: Sequence[int], prompts: Prompts) -> Prompts:
    """Return the prompts of some conversations, which are numbered anew. Their requests keep their order."""
    numbers = {conversation: number for number, conversation in enumerate(conversations)}
    part = Prompts(conversations=len(conversations), order=prompts.order)
    new_nodes = {ROOT: ROOT}
    fixed_segments: dict[int, int] = {}
    for request in prompts.requests:
        if request.conversation not in numbers:
            continue
        for node in path_below(new_nodes, request.node, prompts.parents):
            segment = _copied(prompts.segment_of[node], prompts.segments, part.segments, fixed_segments)
            new_nodes[node] = part.child(new_nodes[prompts.parents[node]], segment, prompts.roles[node])
        reply = None if request.reply is None else _copied(request.reply, prompts.replies, part.replies, {})
        part.requests.append(
            request._replace(conversation=numbers[request.conversation], node=new_nodes[request.node], reply=reply)
        )
    return part


def _copied(number: int, source: Segments, target: Segments, fixed_numbers: dict[int, int]) -> int:
    """Return the number in `target` of one of the source's segments. `fixed_numbers` remembers those that are ids."""
    ids = source.fixed_ids(number)
    if ids is None:
        return target.number_of(source[number])
    if number not in fixed_numbers:
        fixed_numbers[number] = target.add_fixed(ids)
    return fixed_numbers[number]
