"""What training a scene network minimises."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from pointserve.arrays import Doubles, Mask
from pointserve.geometry.instances import LINK_BIAS, MARKS, OFFSET, OFFSET_GAIN, SPREAD
from pointserve_models.data.batches import Batch
from pointserve_models.data.frames.frame import UNLABELLED
from pointserve_models.networks.fused.pooling import gather_rows

_RARITY_POWER = 0.25
_DENSITY_POWER = 0.25
_BORDER_WEIGHT = 4.0


class SceneLoss(nn.Module):
    allowed: Tensor
    weights: Tensor

    def __init__(self, allowed: Mask, class_shares: Doubles, instance_weight: float) -> None:
        super().__init__()
        self.instance_weight = instance_weight
        self.register_buffer("allowed", torch.from_numpy(allowed.T.copy()).float())
        shares = torch.from_numpy(allowed @ class_shares).float()
        weights = (shares + 0.002) ** -_RARITY_POWER
        weights[UNLABELLED] = 0
        self.register_buffer("weights", weights)

    def forward(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        with torch.autocast(self.allowed.device.type, enabled=False):
            loss = self._class_loss(outputs["logits"][: len(batch["labels"])], batch)
            if "votes" not in outputs:
                return loss
            votes = gather_rows(outputs["votes"], batch["members"].int()).float()
            return loss + self.instance_weight * _instance_loss(votes, batch)

    def _class_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The log of the summed score of the classes that a label allows, and a soft IoU."""
        # With classes first, each operation runs along the long axis.
        scores = logits.T.contiguous().float().softmax(dim=0)
        fitting = scores * self.allowed[:, batch["labels"]] + 1e-30
        right, weights = fitting.sum(dim=0), self.weights[batch["labels"]]
        density = batch["sizes"] ** _DENSITY_POWER * (weights > 0)
        entropy = -(right.log() * weights * density).sum() / ((weights * density).sum() + 1e-6)
        truth = (fitting / right).detach()
        overlap, true = (scores * truth) @ density, truth @ density
        iou = overlap / (scores @ density + true - overlap + 1)
        present = true / (true + 20)
        return entropy + ((1 - iou) * present).sum() / (present.sum() + 1e-6)


def _instance_loss(votes: Tensor, batch: Batch) -> Tensor:
    """Each node's vote for its object's centre and spread, and whether its links stay within it."""
    spreads, weights = batch["spreads"], batch["instance_sizes"].clamp(min=10) ** -0.5
    misses = (votes[:, OFFSET] * OFFSET_GAIN - batch["offsets"]).abs().sum(dim=1)
    errors = misses / spreads.norm(dim=1) + 0.5 * (votes[:, SPREAD] - spreads.log()).abs().sum(
        dim=1
    )

    marks, links = votes[:, MARKS], batch["links"]
    theirs = gather_rows(marks, links.flatten()).unflatten(0, links.shape)
    closeness = LINK_BIAS - (theirs - marks[:, None]).abs().sum(dim=2)
    same = (batch["instances"][links] == batch["instances"][:, None]).float()
    borders = same + _BORDER_WEIGHT * (1 - same)
    cuts = binary_cross_entropy_with_logits(closeness, same, borders, reduction="none").mean(dim=1)
    return torch.sum((errors + 3 * cuts) * weights) / torch.sum(weights).add(1)
