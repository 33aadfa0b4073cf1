"""The three caches on plain tuples of tokens. A request is (tenant, prompt, output); each yields its cached tokens."""

import functools
import itertools
import math
import os


def common(first, second):
    """Return the length of the common prefix."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def vllm(requests, size, capacity, *, unfilled_first=True):
    """A queue of free blocks, and for each key the blocks that have it."""
    enough_for_all = sum(len(prompt + output) // size + 1 for _, prompt, output in requests)
    blocks = enough_for_all if capacity is None else capacity // size
    free = [{"key": None} for _ in range(blocks)]
    holders = {}
    for tenant, prompt, output in requests:
        tokens = prompt + output
        if len(tokens) > len(free) * size:
            yield 0
            continue
        keys = [(tenant, tokens[:stop]) for stop in range(size, len(tokens) + 1, size)]
        held = [holders[key][0] for key in itertools.takewhile(holders.get, keys[: (len(prompt) - 1) // size])]
        hit = len(held)
        taken = set(map(id, held))
        free = [block for block in free if id(block) not in taken]
        while len(held) * size < len(tokens):
            block = free.pop(0)
            if block["key"]:
                holders[block["key"]] = [twin for twin in holders[block["key"]] if twin is not block]
            block["key"] = None
            held.append(block)
        for block, key in zip(held[hit:], keys[hit:], strict=False):
            block["key"] = key
            holders.setdefault(key, []).append(block)
        free = held[len(keys) :] + free + held[: len(keys)][::-1] if unfilled_first else free + held[::-1]
        yield hit * size


def sglang(requests, size, capacity):
    """A node is (tenant, the pages before it, its own pages), and has the time of its last use."""
    pages_in_all = 10**6 if capacity is None else capacity // size
    nodes, clock = {}, itertools.count()

    def match(tenant, pages):
        at, now = 0, next(clock)
        while found := [node for node in nodes if node[:2] == (tenant, pages[:at]) and common(node[2], pages[at:])]:
            (node,) = found
            same = common(node[2], pages[at:])
            del nodes[node]
            nodes[tenant, pages[:at], node[2][:same]] = now
            at += same
            if same < len(node[2]):
                nodes[tenant, pages[:at], node[2][same:]] = now
                break
        return at, now

    def make_room(needed, tenant, locked):
        while pages_in_all - sum(len(node[2]) for node in nodes) < needed:
            kept = {node[:2] for node in nodes} | {(tenant, locked)}
            leaves = [node for node in nodes if (node[0], node[1] + node[2]) not in kept]
            if not leaves:
                return
            del nodes[min(leaves, key=nodes.get)]

    def insert(tenant, pages):
        at, now = match(tenant, pages)
        if pages[at:]:
            nodes[tenant, pages[:at], pages[at:]] = now

    for tenant, prompt, output in requests:
        tokens = prompt + output
        if len(tokens) > pages_in_all * size:
            yield 0
            continue
        pages = tuple(tokens[stop - size : stop] for stop in range(size, len(tokens) + 1, size))
        hit, _ = match(tenant, pages[: (len(prompt) - 1) // size])
        make_room(math.ceil(len(prompt) / size) - hit + (size > 1), tenant, pages[:hit])
        prompt_pages = pages[: len(prompt) // size]
        insert(tenant, prompt_pages)
        for length in range(len(prompt), len(tokens)):
            make_room(math.ceil(length / size) - len(prompt_pages) + 1, tenant, prompt_pages)
        insert(tenant, pages)
        yield hit * size


def llama_cpp(requests, size, capacity):
    """One slot, which holds the last request."""
    owner, slot = None, ()
    for tenant, prompt, output in requests:
        if capacity is not None and len(prompt + output) > capacity:
            yield 0
            continue
        yield min(common(slot, prompt), len(prompt) - 1) if tenant == owner else 0
        owner, slot = tenant, prompt + output


SLOW = {
    "vllm": vllm,
    "vllm@0.23": functools.partial(vllm, unfilled_first=False),
    "sglang": sglang,
    "llama.cpp": llama_cpp,
}
