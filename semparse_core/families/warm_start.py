"""Starts a network from a parent's weights. The parent's vocabulary keeps its ids, and new tokens follow it."""

import json
from typing import Any

import safetensors.torch
import torch

from semparse_core.base.errors import InputError
from semparse_core.families.contract import Parent, Task
from semparse_core.families.neural_config import NeuralConfig
from semparse_core.families.sequence import CODEC, WEIGHTS
from semparse_core.neural.network import Network


def parent_of(config: NeuralConfig, task: Task) -> Parent | None:
    """Return the checkpoint that `model.start_from` names, after checking that its weights fit."""
    if config.start_from is None:
        return None
    parent = task.parents[config.start_from]
    config.check_parent(parent.model)
    return parent


def stored_codec(parent: Parent) -> dict[str, Any]:
    return json.loads(parent.read_file(CODEC))


@torch.no_grad()
def with_parent_weights(network: Network, parent: Parent | None) -> Network:
    """Copy the parent's weights into the network, and return the network.

    What the parent lacks, such as a further block or a new token's row, keeps its fresh values.
    """
    if parent is not None:
        parent_weights = safetensors.torch.load(parent.read_file(WEIGHTS))
        for name, tensor in (dict(network.named_parameters()) | network.saved_buffers()).items():
            if name not in parent_weights:
                continue
            ours, theirs = torch.atleast_1d(tensor, parent_weights[name])
            if ours[: len(theirs)].shape != theirs.shape:
                raise InputError(
                    f"model.start_from: the parent's {name} is {list(theirs.shape)}, and this model's is "
                    f"{list(ours.shape)}. Give the model the settings that the parent has."
                )
            ours[: len(theirs)] = theirs
    return network
