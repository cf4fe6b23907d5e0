"""The tree that a form's tokens have spelt so far, for the decoder's positions and its self-attention.

This is the future work of Ferraro and Suominen (2020), with positions after Shiv and Quirk (2019).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from semparse_core.data.codec import END
from semparse_core.neural.kernels import guard

_DEEPEST, _MOST_SIBLINGS = 24, 16


class Structure(NamedTuple):
    """After each token of [sequences, length]."""

    visible: Tensor  # [sequences, length, length]: the tokens of the brackets that are still open
    depths: Tensor
    siblings: Tensor  # how many items the innermost open bracket holds
    heads: Tensor  # that bracket's head


def structure_of(tokens: Tensor, opening: int, closing: int) -> Structure:
    """A finished subtree is seen only by its closing bracket, which so learns to stand for it."""
    opens, places = tokens == opening, torch.arange(tokens.shape[1], device=tokens.device)
    depths = (opens.long() - (tokens == closing).long()).cumsum(dim=1)
    is_earlier = places[:, None] >= places
    lowest_since = depths[:, None].masked_fill(~is_earlier, tokens.shape[1]).flip(2).cummin(dim=2).values.flip(2)
    visible = is_earlier & (lowest_since >= depths[:, None])
    inside = visible & (depths[:, None] == depths[:, :, None])
    head_places = (inside & nn.functional.pad(opens[:, :-1], (1, 0))[:, None]).long().mul(places).amax(dim=2)
    return Structure(visible, depths, inside.sum(dim=2), tokens.gather(1, head_places).where(head_places > 0, END))


def hidden_from(tokens: Tensor, opening: int, closing: int) -> Tensor:
    """For [sequences, length], the first position at which each token is no longer `visible`."""
    length = tokens.shape[1]
    depths = ((tokens == opening).short() - (tokens == closing).short()).cumsum(dim=1, dtype=torch.int16)
    places = torch.arange(length, dtype=torch.int16, device=tokens.device)
    ends_it = (depths[:, None] < depths[:, :, None]) & (places > places[:, None])
    return length - (ends_it * (length - places)).amax(dim=2).long()


def attention_mask(visible: Tensor, heads: int) -> Tensor:
    """[sequences, heads, queries, keys]. Half the heads keep to the tree, and the rest see every earlier token."""
    causal = torch.ones_like(visible[0]).tril()
    sees_all = (torch.arange(heads, device=visible.device) >= (heads + 1) // 2)[:, None, None]
    return visible[:, None] | (causal & sees_all)


class TreePositions(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.depth, self.sibling, self.head = (nn.Embedding(rows, width) for rows in (_DEEPEST, _MOST_SIBLINGS, size))
        for table in self.parameters():
            nn.init.normal_(table, std=0.5)

    def forward(self, structure: Structure) -> Tensor:
        places = self.depth(structure.depths.clamp(0, _DEEPEST - 1))
        return places + self.sibling(structure.siblings.clamp(max=_MOST_SIBLINGS - 1)) + self.head(structure.heads)


guard.watch(__name__)
