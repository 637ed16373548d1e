import copy

import torch

from pointwright.train.muon import MOMENTUM, Muon

SHAPES = [(8, 40), (8, 40), (64, 8), (8, 8)]


def descend(weights, optimizer, seeds):
    for seed in seeds:
        torch.manual_seed(seed)
        for weight in weights:
            weight.grad = torch.randn_like(weight) * seed  # LoRA's first gradients are zero, too.
        optimizer.step()


def test_it_takes_the_steps_of_torchs_muon_and_resumes_exactly():
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in SHAPES] for _ in range(2))
    descend(theirs, torch.optim.Muon(theirs, 0.01, 0, MOMENTUM, adjust_lr_fn="match_rms_adamw"), range(6))
    descend(ours, optimizer := Muon(ours, 0.01), range(3))
    resumed = copy.deepcopy(ours)
    (restored := Muon(resumed)).load_state_dict(copy.deepcopy(optimizer.state_dict()))
    descend(ours, optimizer, range(3, 6))
    descend(resumed, restored, range(3, 6))
    torch.testing.assert_close(resumed, ours, atol=0, rtol=0)
    for got, wanted in zip(ours, theirs, strict=True):
        assert (got - wanted).norm() < 0.05 * wanted.norm()  # torch's iterates in bf16.
