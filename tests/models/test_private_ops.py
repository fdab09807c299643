"""Each private operation of torch's agrees with its public stand-in, which takes over where it is missing."""

import pytest
import torch

from absa_ray.models import kernels, private_ops
from absa_ray.models.kernels import Linear


@pytest.fixture
def without(monkeypatch):
    def forget():
        for function in vars(private_ops).values():
            getattr(function, "cache_clear", lambda: None)()

    def remove(owner, name):
        def missing(*arguments):
            raise AttributeError(name)

        monkeypatch.setattr(owner, name, missing, raising=False)
        forget()

    yield remove
    monkeypatch.undo()
    forget()


def test_int8_products_are_exact_either_way(without):
    left, right = torch.randint(-127, 128, (2, 64, 96), dtype=torch.int8, generator=torch.Generator().manual_seed(0))
    exact = (left.long() @ right.long().T).float()
    assert torch.equal(private_ops.int8_product(left, right.T), exact)
    without(torch, "_int_mm")
    assert torch.equal(private_ops.int8_product(left, right.T), exact)


def test_weights_are_averaged_either_way(without):
    starts, ends = [torch.zeros(2), torch.ones(1)], [torch.full((2,), 4.0), torch.full((1,), 5.0)]
    private_ops.lerp_each(starts, ends, 0.5)
    without(torch, "_foreach_lerp_")
    private_ops.lerp_each(starts, ends, 0.5)
    assert [start.tolist() for start in starts] == [[3, 3], [4]]


@pytest.mark.parametrize("intel", [False, True])
def test_a_linear_layer_has_torchs_gradients_on_either_library(monkeypatch, intel):
    monkeypatch.setattr(kernels, "mkl_is_faster", lambda: intel)
    layer, values = Linear(5, 3), torch.randn(4, 5, requires_grad=True)
    inputs = values, layer.weight, layer.bias
    found, expected = layer(values), torch.nn.functional.linear(*inputs)
    assert ("OneDNN" in found.grad_fn.name()) == (private_ops.use_onednn() and not intel)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), inputs) for result in (found, expected)))


def test_a_linear_layer_needs_no_onednn(without):
    layer, values = Linear(8, 4), torch.arange(24.0).view(3, 8)
    fast = layer(values)
    without(torch.ops.mkldnn, "_linear_pointwise")
    torch.testing.assert_close(layer(values), fast)
    assert not private_ops.use_onednn()


@pytest.mark.parametrize("flag", ["avx512_bf16", "avx512_vnni"])
def test_a_cpus_instructions_are_found_without_torchs_checks(monkeypatch, flag):
    found = private_ops.cpu_has(flag)
    monkeypatch.delattr(torch.cpu, private_ops._CPU_CHECKS[flag], raising=False)
    assert private_ops.cpu_has.__wrapped__(flag) == found
