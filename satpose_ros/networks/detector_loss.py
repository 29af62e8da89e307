"""The detector with its anchors and its loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from satpose_ros.networks.detector import ANCHORS_PER_LEVEL, Detector

# An anchor answers for boxes within this factor of its size. The decoding reaches 4.
_ANCHOR_REACH = 3.0


class DetectorLoss(nn.Module):
    def __init__(self, width: float, anchors_px: np.ndarray) -> None:
        super().__init__()
        self.network = Detector(width)
        self.anchors_px = nn.Buffer(torch.tensor(anchors_px, dtype=torch.float32), persistent=False)

    def forward(self, images: Tensor, boxes: Tensor) -> Tensor:
        """`boxes` (n, k, 4) are left, top, right, bottom, and all zero where there is none."""
        image, slot = torch.nonzero(boxes[..., 2] > boxes[..., 0], as_tuple=True)
        # Measured from the image's corner rather than from its first pixel's centre.
        truth = boxes[image, slot] + 0.5
        box_losses, score_loss = [], torch.zeros((), device=images.device)
        for level, anchors in zip(self.network(images), self.anchors_px, strict=True):
            stride = images.shape[-1] // level.shape[-1]
            logits = level.float().unflatten(1, (ANCHORS_PER_LEVEL, 5))
            which, anchor, cell = _assign(truth / stride, anchors / stride, logits.shape[-1])
            at = (image[which], anchor, cell[:, 1], cell[:, 0])
            found = logits.movedim(2, -1)[at][:, :4].sigmoid() * 2
            centre, size = (found[:, :2] - 0.5 + cell) * stride, found[:, 2:].square() * anchors[anchor]
            giou = generalised_iou(torch.cat([centre - size / 2, centre + size / 2], dim=1), truth[which])
            box_losses.append(1 - giou)
            wanted = torch.zeros_like(logits[:, :, 4]).index_put_(at, giou.detach().clamp(min=0))
            score_loss = score_loss + functional.binary_cross_entropy_with_logits(
                logits[:, :, 4], wanted, reduction="sum"
            )
        box_loss = torch.cat(box_losses)
        return (4 * box_loss.sum() + score_loss) / max(len(box_loss), len(images))


def _assign(boxes: Tensor, anchors: Tensor, cells: int) -> tuple[Tensor, Tensor, Tensor]:
    """Box, anchor and cell of each match: the cell of the centre and its two nearest neighbours."""
    ratio = (boxes[:, None, 2:] - boxes[:, None, :2]) / anchors
    which, anchor = torch.nonzero(ratio.log().abs().amax(-1) < np.log(_ANCHOR_REACH), as_tuple=True)
    centre = (boxes[which, :2] + boxes[which, 2:]) / 2
    lean = torch.where(centre % 1 < 0.5, -1, 1)
    steps = torch.tensor([[0, 0], [1, 0], [0, 1]], device=boxes.device)
    cell = (centre.long()[:, None] + lean[:, None] * steps).flatten(0, 1).clamp(0, cells - 1)
    return which.repeat_interleave(3), anchor.repeat_interleave(3), cell


def generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(1)
    union = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared
    hull = (high[:, 2:] - low[:, :2]).prod(1)
    return shared / union - (hull - union) / hull
