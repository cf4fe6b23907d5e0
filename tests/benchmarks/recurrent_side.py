"""One side of recurrent.py, on the semparse_core that it is given. A request starts a learner; null trains an epoch."""

import json
import sys

import torch

import semparse_core
from semparse_core.neural.batching import pack_batch
from semparse_core.parsing.trial_config import TrialConfig


def start(request):
    config, examples = TrialConfig.model_validate({"model": request["model"]}), list(map(tuple, request["examples"]))
    task = semparse_core.Task(examples) if "Task" in semparse_core.__all__ else examples
    learner = config.model.learner(task, config.training, 0, "cpu")
    codec, network = learner.codec, learner.network.eval()
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in examples[:16]]
    loss = network.loss(pack_batch(encoded, learner.device), 0.1)
    gradients = zip(network.named_parameters(), torch.autograd.grad(loss, list(network.parameters())), strict=True)
    norms = {name: gradient.norm().item() for (name, _), gradient in gradients}
    return learner, {"code": semparse_core.__file__, "loss": loss.item(), **norms}


if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        if request := json.loads(line):
            learner, answer = start(request)
        else:
            answer = learner.train_epoch()
        print(json.dumps(answer), flush=True)
