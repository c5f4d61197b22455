"""What training an object's network minimises."""

import torch
from torch import Tensor, nn

from pointserve.runtime.manifest import Labels
from pointserve_models.data.batches import Batch

_CLASS_WEIGHT_IN_SEGMENTERS = 0.15
_DISTILLED_SHARE = 0.7


class ObjectLoss(nn.Module):
    """Cross-entropy on the class; for a segmenter, also on parts within the true class."""

    columns: Tensor
    real: Tensor

    def __init__(self, labels: Labels, smoothing: float, teachers: list[nn.Module]) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.teachers = nn.ModuleList(teachers).requires_grad_(False)
        spans = [labels.part_columns(c) for c in range(len(labels.parts))] + [slice(0, 1)]
        starts, stops = torch.tensor([(span.start, span.stop) for span in spans]).T[..., None]
        columns = starts + torch.arange(int((stops - starts).max()))
        self.register_buffer("columns", columns.minimum(stops - 1))
        self.register_buffer("real", columns < stops)

    def forward(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        logits = outputs["logits"].float()
        one_hot = torch.eye(logits.shape[1], device=logits.device)
        donated = batch["donor_share"][:, None]
        truth = one_hot[batch["category"]].lerp(one_hot[batch["donor"]], donated)
        losses = nn.functional.cross_entropy(
            logits, truth, reduction="none", label_smoothing=self.smoothing
        )
        if self.teachers:
            losses = losses.lerp(self._distillation_losses(logits, batch), _DISTILLED_SHARE)
        if "parts" not in batch:
            return losses.mean()
        return self._part_loss(outputs, batch) + _CLASS_WEIGHT_IN_SEGMENTERS * losses.mean()

    def _distillation_losses(self, logits: Tensor, batch: Batch) -> Tensor:
        """Cross-entropy against the teachers' mean scores."""
        scores = [teacher(batch)["logits"].float().softmax(1) for teacher in self.teachers]
        return nn.functional.cross_entropy(logits, torch.stack(scores).mean(0), reduction="none")

    def _part_logits(self, outputs: dict[str, Tensor], labels: Tensor) -> Tensor:
        """(batch, parts, points) for each shape's own class, padded with impossible parts."""
        logits = outputs["point_logits"]
        own = logits.gather(2, self.columns[labels][:, None].expand(-1, logits.shape[1], -1))
        return own.float().mT.contiguous().masked_fill(~self.real[labels][..., None], -1e4)

    def _part_loss(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        logs = self._part_logits(outputs, batch["category"]).log_softmax(dim=1)
        parts = batch["parts"][:, None]
        truth = (parts == torch.arange(logs.shape[1], device=parts.device)[:, None]).float()
        entropy = -(logs * truth).sum() / truth.sum().clamp(min=1)
        # Soft IoU weighs a small part like a large one, as mIoU does.
        scores = logs.exp() * (parts >= 0)
        overlap = (scores * truth).sum(dim=2)
        iou = (overlap + 1) / ((scores + truth).sum(dim=2) - overlap + 1)
        real = self.real[batch["category"]]
        return entropy + (((1 - iou) * real).sum(dim=1) / real.sum(dim=1)).mean()
