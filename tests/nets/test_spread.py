import pytest
import torch

from tocsin.nets.spread import Fan, Novelty


@pytest.mark.parametrize(("members", "classes"), [(4, 2), (3, 2), (3, 25), (2, 5)])
def test_a_fan_parts_the_members_and_keeps_their_mean(members, classes):
    logits = torch.randn(classes, generator=torch.Generator().manual_seed(0))
    logits = logits.expand(3, members, classes)
    fanned = Fan(members, classes)(logits, torch.tensor([0, 50, 1e30]))
    assert torch.equal(fanned[0], logits[0])
    assert torch.allclose(fanned.mean(1), logits.mean(1), atol=1e-4)
    assert len(fanned[1].argmax(1).unique()) > 1


def test_novelty_lies_in_the_directions_that_the_learned_rows_never_took():
    generator = torch.Generator().manual_seed(0)
    basis = torch.linalg.qr(torch.randn(40, 40, generator=generator)).Q
    deviations = torch.tensor([5.0] * 8 + [0.5] * 32)
    units = torch.randn(4000, 40, generator=generator) * deviations @ basis + 3
    novelty = Novelty(40)
    novelty.lay_out(units, torch.tensor([1.0, 2, 3]))

    def of(rows, anomaly=2.0, excess=0.0):
        """The mean novelty before it is softened."""
        soft = novelty(rows, torch.tensor(anomaly), torch.tensor(excess))
        return ((soft + (soft * soft + 12 * soft).sqrt()) / 2).mean().item()

    assert of(units) == pytest.approx(1, abs=1e-3)
    assert of(units + 20 * basis[0]) == pytest.approx(1, abs=0.02)
    assert of(units + 20 * basis[39]) == pytest.approx(1 + 40**2 / 32, rel=0.1)
    assert of(units, anomaly=2 * torch.e, excess=1.0) == pytest.approx(7, abs=1e-3)


def test_rows_that_are_all_the_same_leave_a_finite_novelty():
    novelty = Novelty(8)
    novelty.lay_out(torch.ones(50, 8), torch.ones(5))
    found = novelty(torch.tensor([[1.0] * 8, [2.0] * 8]), torch.ones(2), torch.zeros(2))
    assert found[0] == 0
    assert 1 < found[1] < torch.inf
