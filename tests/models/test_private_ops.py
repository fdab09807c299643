"""Each private operation of torch's agrees with its public stand-in, which takes over where it is missing."""

import pytest
import torch

from absa_ray.models import private_ops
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
