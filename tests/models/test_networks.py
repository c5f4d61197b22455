import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pointserve.runtime.manifest import Calibration
from pointserve.tasks.scores import choose_parts
from pointserve_models.evaluation.metrics import calibration_error, shape_iou
from pointserve_models.networks.fused.pooling import flat_indices, gather_max, gather_mean


@pytest.mark.parametrize("pool", ["max", "mean"])
def test_fused_pooling_matches_plain_pytorch_forward_and_backward(pool):
    torch.manual_seed(0)
    rows, weights = torch.randn(40, 19, requires_grad=True), torch.rand(25, 3)
    indices, push = torch.randint(40, (25, 3), dtype=torch.int32), torch.randn(25, 19)
    if pool == "max":
        fused, plain = gather_max(rows, indices), rows[indices].amax(dim=1)
    else:
        fused, plain = (
            gather_mean(rows, indices, weights),
            (rows[indices] * weights[..., None]).sum(1),
        )
    assert_close(fused, plain)
    assert_close(torch.autograd.grad(fused, rows, push), torch.autograd.grad(plain, rows, push))


def test_each_items_indices_point_into_its_own_rows():
    assert flat_indices(torch.tensor([[[0, 2]], [[1, 0]]]), 5).tolist() == [[0, 2], [6, 5]]


def test_iou_counts_an_absent_part_as_right_and_skips_unlabelled_points():
    iou = shape_iou(np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 1, -1]), 3)
    assert iou == pytest.approx((1 / 2 + 2 / 3 + 1) / 3)


def test_calibration_error():
    scores, right = np.array([0.9, 0.9, 0.3, 0.3]), np.array([True, True, True, False])
    assert calibration_error(scores, right) == pytest.approx(0.15)


def test_a_speck_of_a_part_goes_to_its_runner_up():
    logits = np.array([[3, 0, 0]] * 50 + [[0, 3, 0]] * 49 + [[0, 1, 3]], np.float32)
    assert choose_parts(logits, Calibration())[0][-1] == 2
    assert choose_parts(logits, Calibration(smallest_part=0.02))[0].tolist() == [0] * 50 + [1] * 50
