"""The loop that walks decision trees. In a module of its own, so that only trees load Numba."""

from typing import Any

from echobench.compiled import compiled

# So many examples and one tree fit in the processor's cache together.
BLOCK = 256


@compiled
def add_leaves(features: Any, trees: Any, nodes: Any, leaves: Any, sums: Any) -> None:
    """The arrays are those of `Trees`."""
    roots, columns = trees
    feature, threshold, children = nodes
    for first in range(0, len(features), BLOCK):
        for tree in range(len(roots)):
            for example in range(first, min(first + BLOCK, len(features))):
                node = roots[tree]
                while feature[node] >= 0:
                    node = children[node, int(features[example, feature[node]] > threshold[node])]
                for offset in range(leaves.shape[1]):
                    sums[example, columns[tree] + offset] += leaves[children[node, 0], offset]
