"""Deal requests to servers. Each model has replicas of its own, and each replica a cache of its own."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from vocabsmith.native import Array
from vocabsmith.traffic.workload.options import STICKY
from vocabsmith.traffic.workload.tree import Tree


class ServerShare(NamedTuple):
    """The requests that one server gets."""

    requests: Array  # Their numbers among all requests.
    tree: Tree  # Of them alone.


def route(tree: Tree, *, replicas: int, routing: str) -> Array:
    """Return the number of the server that gets each request.

    A model's replicas take turns: at each of its requests, or with sticky routing at each new conversation. Among two
    replicas, requests of the conversations a, a, b, a go to 0, 1, 0, 1 in the first case and 0, 0, 1, 0 in the second.
    """
    zeros = [0] * len(tree.prompts)
    models = tree.models or zeros
    if replicas == 1:
        return np.array(models, np.int64)
    dealt_together = (tree.conversations or zeros) if routing == STICKY else range(len(zeros))
    turns = Counter[int]()  # By model.
    server_of: dict[tuple[int, int], int] = {}
    servers = []
    for model, group in zip(models, dealt_together, strict=True):
        if (model, group) not in server_of:
            server_of[model, group] = model * replicas + turns[model] % replicas
            turns[model] += 1
        servers.append(server_of[model, group])
    return np.array(servers, np.int64)


def shares_of(tree: Tree, servers: Array) -> list[ServerShare]:
    """Return what each server gets, given each request's server."""
    by_server = np.argsort(servers, kind="stable")
    groups = np.split(by_server, np.flatnonzero(np.diff(servers[by_server])) + 1)
    if len(groups) == 1:
        return [ServerShare(by_server, tree)]
    return [ServerShare(requests, _subtree(tree, requests.tolist())) for requests in groups]


def _subtree(tree: Tree, requests: list[int]) -> Tree:
    """Return the tree of some requests, with only the nodes on their paths. So a small share costs little to serve."""
    new_number = {0: 0}
    parents, depths = [0], [0]
    for request in requests:
        node = tree.stored[request]
        unseen = []
        while node not in new_number:
            unseen.append(node)
            node = tree.parents[node]
        for node in reversed(unseen):
            new_number[node] = len(parents)
            parents.append(new_number[tree.parents[node]])
            depths.append(tree.depths[node])
    prompts = [new_number[tree.prompts[request]] for request in requests]
    stored = [new_number[tree.stored[request]] for request in requests]
    return Tree(parents, depths, prompts, stored)
