"""The tree that a form's tokens have spelt so far, for the decoder's positions and its self-attention.

This is the future work of Ferraro and Suominen (2020), with positions after Shiv and Quirk (2019).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from semparse_core.data.codec import END
from semparse_core.neural.kernels import guard

_MAX_DEPTH = 24
_MAX_SIBLINGS = 16


class Structure(NamedTuple):
    """The state of the tree after each token of [sequences, length]."""

    visible: Tensor  # [sequences, length, length]: the tokens of the brackets that are still open
    depths: Tensor
    siblings: Tensor  # how many items the innermost open bracket holds
    heads: Tensor  # that bracket's head


def structure_of(tokens: Tensor, opening: int, closing: int) -> Structure:
    """Return the structure of [sequences, length], given the ids of the two brackets.

    Of a finished subtree only the closing bracket stays visible, so that token learns to stand for the subtree.
    """
    length = tokens.shape[1]
    positions = torch.arange(length, device=tokens.device)
    opens = tokens == opening
    depths = (opens.long() - (tokens == closing).long()).cumsum(dim=1)

    # These are [sequences, present token, earlier token].
    is_earlier = positions[:, None] >= positions
    earlier_depths = depths[:, None].masked_fill(~is_earlier, length)
    least_depth_since = earlier_depths.flip(2).cummin(dim=2).values.flip(2)
    visible = is_earlier & (least_depth_since >= depths[:, None])
    is_sibling = visible & (depths[:, None] == depths[:, :, None])
    follows_opening = nn.functional.pad(opens[:, :-1], (1, 0))[:, None]

    head_positions = ((is_sibling & follows_opening).long() * positions).amax(dim=2)
    heads = torch.where(head_positions > 0, tokens.gather(1, head_positions), END)
    return Structure(visible, depths, is_sibling.sum(dim=2), heads)


def hidden_from(tokens: Tensor, opening: int, closing: int) -> Tensor:
    """Return the first position at which each token is no longer visible. The kernels take this in place of a mask."""
    length = tokens.shape[1]
    depths = ((tokens == opening).short() - (tokens == closing).short()).cumsum(dim=1, dtype=torch.int16)
    positions = torch.arange(length, dtype=torch.int16, device=tokens.device)
    is_later_and_shallower = (depths[:, None] < depths[:, :, None]) & (positions > positions[:, None])
    return length - (is_later_and_shallower * (length - positions)).amax(dim=2).long()


def attention_mask(visible: Tensor, heads: int) -> Tensor:
    """Return a [sequences, heads, queries, keys] mask. Half the heads keep to the tree, and the rest are causal."""
    causal = torch.ones_like(visible[0]).tril()
    sees_all = (torch.arange(heads, device=visible.device) >= (heads + 1) // 2)[:, None, None]
    return visible[:, None] | (causal & sees_all)


class TreePositions(nn.Module):
    """Embeds each token's depth, its place among its siblings, and the head of its bracket."""

    def __init__(self, vocabulary_size: int, width: int) -> None:
        super().__init__()
        self.depth = nn.Embedding(_MAX_DEPTH, width)
        self.sibling = nn.Embedding(_MAX_SIBLINGS, width)
        self.head = nn.Embedding(vocabulary_size, width)
        for table in self.parameters():
            nn.init.normal_(table, std=0.5)

    def forward(self, structure: Structure) -> Tensor:
        depths = structure.depths.clamp(0, _MAX_DEPTH - 1)
        siblings = structure.siblings.clamp(max=_MAX_SIBLINGS - 1)
        return self.depth(depths) + self.sibling(siblings) + self.head(structure.heads)


guard.watch(__name__)
