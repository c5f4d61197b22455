import torch

from pointserve_models.training.optimisers import Muon, optimisers
from pointserve_models.training.schedule import Schedule


def test_muon_takes_the_steps_that_pytorchs_own_does():
    torch.manual_seed(0)
    starts = [torch.randn(64, 96), torch.randn(96, 64)]
    ours, theirs = ([start.clone().requires_grad_() for start in starts] for _ in range(2))
    both = Muon(ours, lr=0.1), torch.optim.Muon(theirs, lr=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = b.grad = torch.randn_like(a)
        for optimiser in both:
            optimiser.step()
    for a, b, start in zip(ours, theirs, starts, strict=True):
        assert (a - b).norm() < 0.05 * (b - start).norm()


def test_a_network_with_no_wide_matrix_is_fitted_all_the_same():
    layer = torch.nn.Linear(8, 8)
    before = layer.weight.detach().clone()
    layer(torch.ones(8)).sum().backward()
    for optimiser in optimisers(list(layer.parameters()), Schedule(epochs=1)):
        optimiser.step()
    assert (layer.weight < before).all()
