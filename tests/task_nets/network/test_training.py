import copy

import torch

from continual_re.task_nets.network.training import descend


def test_matrices_stepped_in_the_backward_pass_end_where_one_adam_leaves_them():
    generator = torch.Generator().manual_seed(0)
    one = torch.nn.Sequential(torch.nn.Linear(8, 6), torch.nn.GELU(), torch.nn.Linear(6, 1))
    other, batches = copy.deepcopy(one), torch.randn(5, 4, 8, generator=generator)
    for model, matrices in ((one, []), (other, [other[0].weight, other[2].weight])):
        rates = [(list(model[0].parameters()), 0.1), (list(model[2].parameters()), 0.01)]

        def loss_of(batch, model=model):
            return (model(batch).float() - 1).square().mean()

        descend(rates, batches, loss_of, lambda step: 1 / (1 + step), matrices)
    torch.testing.assert_close(other.state_dict(), one.state_dict())
