import torch

from semparse_core.families.transformer.tree_structure import attention_mask, structure_of

TOKENS = ["?", "start", "(", ")", "and", "cat", "x", "red"]


def test_a_token_sees_the_open_brackets_and_each_finished_sibling_by_its_end():
    written = ["start", "(", "and", "(", "cat", "x", ")", "(", "red", "x"]
    structure = structure_of(torch.tensor([list(map(TOKENS.index, written))]), 2, 3)
    seen = [
        " ".join(token for token, is_seen in zip(written, row, strict=True) if is_seen) for row in structure.visible[0]
    ]
    assert (seen[5], seen[6], seen[9]) == ("start ( and ( cat x", "start ( and )", "start ( and ) ( red x")
    assert structure.depths[0].tolist() == [0, 1, 1, 2, 2, 2, 1, 2, 2, 2]
    assert " ".join(TOKENS[id_] for id_ in structure.heads[0]) == "start start and start cat cat and start red red"
    assert structure.siblings[0].tolist() == [1, 1, 2, 1, 2, 3, 3, 1, 2, 3]
    mask = attention_mask(structure.visible, 4)[0]
    assert torch.equal(mask[1], structure.visible[0]) and torch.equal(mask[2], torch.ones(10, 10).tril().bool())
