"""Choose the columns that a node may split on. Draws depend on the node's path, not on when it is reached."""

from hedgerow.grow.sapling import Sapling
from hedgerow.grow.settings import Rules
from hedgerow.runtime.draws import below, mix
from hedgerow.runtime.kernels import inline, kernel
from hedgerow.runtime.views import Ints

NOT_DRAWN = 2**31 - 1
TREE_DRAW, LEVEL_DRAW, NODE_DRAW, CHILD_KEYS = -1, -2, 2, 0


@inline
def draw_next(deck: Ints, key: int, drawn: int) -> int:
    """One step of a Fisher-Yates shuffle."""
    other = drawn + below(key, drawn, len(deck) - drawn)
    deck[drawn], deck[other] = deck[other], deck[drawn]
    return int(deck[drawn])


@inline
def _narrow(deck: Ints, key: int, count: int) -> Ints:
    for drawn in range(count if count < len(deck) else 0):
        draw_next(deck, key, drawn)
    return deck[:count]


@inline
def _keep_allowed(rules: Rules, sapling: Sapling, node: int, deck: Ints, flags: Ints) -> Ints:
    """Keep the columns that share an interaction group with every column on the node's path."""
    flags = flags[: len(rules.monotone)]
    for column in range(len(flags)):
        flags[column] = 0
    for group in range(len(rules.interactions)):
        members, above, fits = rules.interactions[group], node, True
        while above and fits:
            above = sapling.buds[above].parent
            fits = members[sapling.buds[above].split.column] != 0
        for column in range(len(flags) if fits else 0):
            flags[column] |= members[column]
    kept = 0
    for i in range(len(deck)):
        deck[kept] = deck[i]
        kept += flags[deck[i]]
    return deck[:kept]


@kernel
def draw_columns(rules: Rules, sapling: Sapling, node: int, deck: Ints, ranks: Ints) -> None:
    """Set each column's rank to its place in the draw, or NOT_DRAWN. `deck` is left ready to draw more."""
    bud, tree_key = sapling.buds[node], sapling.buds[0].key
    for column in range(len(deck)):
        deck[column] = column
    deck = _narrow(deck, mix(tree_key, TREE_DRAW), rules.per_tree)
    deck = _narrow(deck, mix(tree_key, LEVEL_DRAW - bud.depth), rules.per_level)
    if len(rules.interactions):
        deck = _keep_allowed(rules, sapling, node, deck, ranks)
    for column in range(len(rules.monotone)):
        ranks[column] = NOT_DRAWN
    key = mix(bud.key, NODE_DRAW)
    for drawn in range(min(rules.per_node, len(deck))):
        ranks[draw_next(deck, key, drawn)] = drawn
