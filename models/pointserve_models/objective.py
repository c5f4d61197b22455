"""What training minimises."""

import torch
from torch import Tensor, nn

from pointserve.inference.manifest import Labels
from pointserve_models.data.batches import Batch

_CLASS_WEIGHT_IN_SEGMENTERS = 0.15


class Objective(nn.Module):
    """Cross-entropy on the class; for a segmenter, also on parts within the true class."""

    columns: Tensor
    real: Tensor

    def __init__(self, labels: Labels, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing
        spans = [labels.part_columns(c) for c in range(len(labels.parts))] + [slice(0, 1)]
        starts, stops = torch.tensor([(span.start, span.stop) for span in spans]).T[..., None]
        columns = starts + torch.arange(int((stops - starts).max()))
        self.register_buffer("columns", columns.minimum(stops - 1))
        self.register_buffer("real", columns < stops)

    def forward(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        loss = nn.functional.cross_entropy(
            outputs["logits"].float(), batch["category"], label_smoothing=self.smoothing
        )
        if "parts" not in batch:
            return loss
        return self._part_loss(outputs, batch) + _CLASS_WEIGHT_IN_SEGMENTERS * loss

    def part_logits(self, outputs: dict[str, Tensor], labels: Tensor) -> Tensor:
        """(batch, parts, points) for each shape's own class, padded with impossible parts."""
        logits = outputs["point_logits"]
        own = logits.gather(2, self.columns[labels][:, None].expand(-1, logits.shape[1], -1))
        return own.float().mT.contiguous().masked_fill(~self.real[labels][..., None], -1e4)

    def _part_loss(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        logs = self.part_logits(outputs, batch["category"]).log_softmax(dim=1)
        parts = batch["parts"][:, None]
        truth = (parts == torch.arange(logs.shape[1], device=parts.device)[:, None]).float()
        entropy = -(logs * truth).sum() / truth.sum().clamp(min=1)
        # Soft IoU weighs a small part like a large one, as mIoU does.
        scores = logs.exp() * (parts >= 0)
        overlap = (scores * truth).sum(dim=2)
        iou = (overlap + 1) / ((scores + truth).sum(dim=2) - overlap + 1)
        real = self.real[batch["category"]]
        return entropy + (((1 - iou) * real).sum(dim=1) / real.sum(dim=1)).mean()
