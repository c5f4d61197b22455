"""A point's colour and intensity, for the scene models that were trained with them."""

import numpy as np

from pointserve.arrays import Colours
from pointserve.errors import Unusable
from pointserve.formats import COLOUR_FIELDS, colours
from pointserve.inputs.pyramid import PyramidPlan
from pointserve.inputs.valid import ValidCloud

INTENSITY = "intensity"


def channel_fields(plan: PyramidPlan) -> list[str]:
    return [*(COLOUR_FIELDS if plan.colour else ()), *([INTENSITY] if plan.full_intensity else ())]


def read_channels(plan: PyramidPlan, cloud: ValidCloud) -> Colours:
    """(valid points, `plan.channels`), from 0 to 255."""
    columns = []
    if plan.colour:
        columns.append(colours(cloud.file))
    if plan.full_intensity:
        intensity = cloud.file.fields.get(INTENSITY)
        columns.append(None if intensity is None else intensity / np.float32(plan.full_intensity))
    present = [column for column in columns if column is not None]
    if len(present) < len(columns):
        needed = ["colour"] * plan.colour + [INTENSITY] * bool(plan.full_intensity)
        raise Unusable(f"this model was trained with {' and '.join(needed)}: send a file with that")
    if not present:
        return np.empty((len(cloud.points), 0), np.uint8)
    shares = np.nan_to_num(np.column_stack(present)[cloud.mask]).clip(0, 1)
    return np.asarray(255 * shares + 0.5, np.uint8)
