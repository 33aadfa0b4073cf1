"""A spliced tree against one that is built from every token."""

import itertools
import random
from dataclasses import replace

import numpy as np

from vocabsmith.common.spool import SpooledIds
from vocabsmith.traffic.diagnosis.splicing import Start, spliced_tree
from vocabsmith.traffic.logs.model import Request
from vocabsmith.traffic.workload.encoded import Encoded
from vocabsmith.traffic.workload.prompts import ROOT, Prompts, SentRequest


def what_a_cache_sees(tree):
    return [tree.shared(*pair) for pair in itertools.combinations_with_replacement(tree.prompts + tree.stored, 2)]


def random_case(rng):
    """Return old prompts, the same with new starts, those starts, and the replies. Two tokens make much alike."""
    ids = SpooledIds(np.array(rng.choices([0, 1], k=rng.randint(1, 5))) for _ in range(12))
    prompts = Prompts()
    old, new, starts = [], [], []
    for conversation in range(4):
        source = Request("here", tenant=rng.choice([None, "a"]))
        start = Start(*(prompts.child(ROOT, rng.randrange(12), "user") for _ in range(2)))
        moves = rng.random() < 0.8
        old_node, new_node = start if moves else (start.old, start.old)
        for _ in range(3):
            reply = rng.choice([None, *range(12)])
            old.append(SentRequest(conversation, source, old_node, reply))
            new.append(SentRequest(conversation, source, new_node, reply))
            starts.append(start if moves else None)
            segment = rng.randrange(12) if reply is None else reply
            old_node, new_node = (prompts.child(node, segment, "user") for node in (old_node, new_node))
    return *(Encoded(replace(prompts, requests=requests), ids) for requests in (old, new)), starts, ids


def test_a_spliced_tree_is_exact_or_is_refused():
    spliced = 0
    for seed in range(200):
        old, new, starts, replies = random_case(random.Random(seed))
        tree = spliced_tree(old, replies, starts, old.tree(replies))
        if tree is not None:
            spliced += 1
            assert what_a_cache_sees(tree) == what_a_cache_sees(new.tree(replies))
            assert all(parent < node for node, parent in enumerate(tree.parents) if node)
    assert 20 < spliced < 180
