"""Every attention route against one dense mask in double precision."""

import copy
import math

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from pointwright.vlm import cpu
from pointwright.vlm.attention import shared_prefix_attention
from pointwright.vlm.rows import Prefix, Row

SCALE = 0.25


def sight_of(prefix, branches, device="cpu"):
    row = row_after(prefix, device)
    for length in branches:
        row.grow([0] * length)
    return row.take(()).sight


def row_after(prefix, device="cpu"):
    return Row(Prefix(torch.zeros(prefix), torch.arange(prefix)[None], None), torch.device(device))


def attend(tensors, sights):
    return shared_prefix_attention(None, *tensors, None, sights=sights, scaling=SCALE)[0].transpose(1, 2)


def inputs(sights, **options):
    tokens = sum(sight.queries for sight in sights)
    return [torch.randn(1, tokens, heads, 16, requires_grad=True, **options).transpose(1, 2) for heads in (4, 2, 2)]


def dense(tensors, shapes):
    tokens = [
        (tree, branch)
        for tree, (prefix, branches) in enumerate(shapes)
        for branch, length in enumerate([prefix, *branches])
        for _ in range(length)
    ]
    tree, branch = torch.tensor(tokens).T
    mask = ((tree[:, None] == tree) & ((branch == 0) | (branch[:, None] == branch))).tril()
    return scaled_dot_product_attention(*(each.double() for each in tensors), mask, scale=SCALE, enable_gqa=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(2, 600), st.lists(st.integers(1, 40), min_size=1)), min_size=1, max_size=3))
@example([(600, [300, 1, 128, 517]), (64, [97]), (5, [31, 260])])
def test_outputs_and_gradients_equal_a_dense_mask(dtype, tolerance, shapes):
    torch.manual_seed(0)
    sights = [sight_of(*shape) for shape in shapes]
    tensors = inputs(sights, dtype=dtype)
    ours, expected = attend(tensors, sights), dense(tensors, shapes)
    pull = torch.randn(ours.shape)
    sides = ([out, *torch.autograd.grad((out * pull).sum(), tensors)] for out in (ours, expected))
    for got, wanted in zip(*sides, strict=True):
        assert (got - wanted).norm() < tolerance * wanted.norm()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), st.integers(1, 90)), min_size=1, max_size=9))
def test_a_fork_sees_its_stem_and_passes_gradients_to_it(dtype, tolerance, forks):
    torch.manual_seed(0)
    row, trails = row_after(20), [()]
    for parent, shared, length in forks:
        trails.append(row.grow([0] * length, trails[parent % len(trails)][:shared]))
    sights = [row.take(()).sight]
    tensors, mask = inputs(sights, dtype=dtype), torch.zeros(row.tokens, row.tokens, dtype=torch.bool)
    for trail in trails:
        seen = torch.tensor([*range(20), *(20 + place for place in trail)])
        mask[seen[:, None], seen] = True
    expected = scaled_dot_product_attention(
        *(each.double() for each in tensors), mask.tril(), scale=SCALE, enable_gqa=True
    )
    pull = torch.randn(expected.shape)
    sides = ([out, *torch.autograd.grad((out * pull).sum(), tensors)] for out in (attend(tensors, sights), expected))
    for got, wanted in zip(*sides, strict=True):
        assert (got - wanted).norm() < tolerance * wanted.norm()


def test_long_branches_on_a_cpu_cost_nothing_for_pairs_of_them_and_come_in_few_shapes():
    def matmuls(branches):
        sights, shapes = [sight_of(600, branches)], []

        class Recorder(TorchDispatchMode):
            def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
                if operator is torch.ops.aten.bmm.default:
                    shapes.append((*args[0].shape, args[1].shape[-1]))
                return operator(*args, **kwargs or {})

        with Recorder():
            attend(inputs(sights, dtype=torch.bfloat16), sights)
        return shapes

    one, two, six = (sum(map(math.prod, matmuls([400] * count))) for count in (1, 2, 6))
    assert six - one == 5 * (two - one) > 0
    assert matmuls([390, 500]) == matmuls([401, 511])


def test_the_light_norm_equals_transformers_own():
    torch.manual_seed(0)
    light = LlamaRMSNorm(64).requires_grad_(False).bfloat16()
    light.weight.normal_()
    exact = copy.deepcopy(light).float()
    cpu.lighten_frozen_norms(light)
    hidden = (torch.randn(9, 64) * torch.logspace(-4, 4, 9)[:, None]).bfloat16().requires_grad_()
    outputs = light(hidden), exact(hidden.float())
    pull = outputs[1].detach() + torch.randn(9, 64)
    assert "FrozenNorm" in outputs[0].grad_fn.name()
    for got, wanted in zip(*([out, *torch.autograd.grad((out * pull).sum(), hidden)] for out in outputs), strict=True):
        assert ((got - wanted).norm(dim=1) < 2e-2 * wanted.norm(dim=1)).all()


def test_the_gpu_kernels_take_a_4k_batch_and_nothing_grows_with_its_square():
    """The meta device checks the CUDA operators' arguments and shapes, and computes nothing."""
    sizes, operators = [], set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            result = operator(*args, **kwargs or {})
            operators.add(operator.__name__)
            sizes.extend(each.numel() for each in tree_leaves(result) if torch.is_tensor(each))
            return result

    sights = [sight_of(8200, [40] * 48, "meta")] * 2
    tensors = inputs(sights, dtype=torch.bfloat16, device="meta")
    with Recorder():
        grads = torch.autograd.grad(attend(tensors, sights).sum(), tensors)
    assert [grad.shape for grad in grads] == [tensor.shape for tensor in tensors]
    assert "_scaled_dot_product_flash_attention_backward.default" in operators
    assert max(sizes) <= tensors[0].numel()


def test_the_towers_cpu_route_equals_the_fused_kernel():
    torch.manual_seed(0)
    tensors = [torch.randn(2, 100, 5, 16).bfloat16().transpose(1, 2) for _ in range(3)]
    ours = cpu.tower_attention(None, *tensors, None, scaling=SCALE)[0].transpose(1, 2)
    expected = scaled_dot_product_attention(*(each.float() for each in tensors), scale=SCALE)
    assert (ours - expected).norm() < 1e-2 * expected.norm()
