"""Checkpoints of yanx27/Pointnet_Pointnet2_pytorch, recognised by their keys and shapes."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pointserve.errors import ModelError
from pointserve.runtime.manifest import Labels, ObjectManifest, Provenance
from pointserve_models.data.benchmarks import MODELNET40, SHAPENET_PART
from pointserve_models.networks.layers import Dense
from pointserve_models.networks.pointnet2 import Level, PointNet2, Scale

State = dict[str, Tensor]


def _level(centres: int, *scales: tuple[float, int, tuple[int, ...]]) -> Level:
    listed = (Scale(radius=radius, size=size, widths=widths) for radius, size, widths in scales)
    return Level(centres=centres, scales=tuple(listed))


_SINGLE = (_level(512, (0.2, 32, (64, 64, 128))), _level(128, (0.4, 64, (128, 128, 256))))
_MULTI = (
    _level(512, (0.1, 16, (32, 32, 64)), (0.2, 32, (64, 64, 128)), (0.4, 128, (64, 96, 128))),
    _level(128, (0.2, 32, (64, 64, 128)), (0.4, 64, (128, 128, 256)), (0.8, 128, (128, 128, 256))),
)
_MULTI_PARTS = (
    _level(512, (0.1, 32, (32, 32, 64)), (0.2, 64, (64, 64, 128)), (0.4, 128, (64, 96, 128))),
    _level(128, (0.4, 64, (128, 128, 256)), (0.8, 128, (128, 196, 256))),
)
_SUMMARY, _ASCENTS = (256, 512, 1024), ((256, 256), (256, 128))
DESIGNS = {
    "pointnet2_cls_ssg": PointNet2(points=1024, levels=_SINGLE, summary=_SUMMARY, head=(512, 256)),
    "pointnet2_cls_msg": PointNet2(points=1024, levels=_MULTI, summary=_SUMMARY, head=(512, 256)),
    **{
        name: PointNet2(
            points=2048, levels=levels, summary=_SUMMARY, head=(128,), propagation=(*_ASCENTS, last)
        )
        for name, levels, last in [
            ("pointnet2_part_seg_ssg", _SINGLE, (128, 128, 128)),
            ("pointnet2_part_seg_msg", _MULTI_PARTS, (128, 128)),
        ]
    },
}
_NORM_TENSORS = ("weight", "bias", "running_mean", "running_var")


@dataclass(frozen=True)
class _Layer:
    """One of our layers, and the names of its linear part and its batch norm in theirs."""

    ours: Dense | nn.Linear
    linear: str
    norm: str | None
    offset_last: bool = False

    def shapes(self) -> dict[str, tuple[int, ...]]:
        rows, columns = (
            self.ours.linear if isinstance(self.ours, Dense) else self.ours
        ).weight.shape
        norm = {f"{self.norm}.{name}": (rows,) for name in _NORM_TENSORS if self.norm}
        return {f"{self.linear}.weight": (rows, columns), f"{self.linear}.bias": (rows,), **norm}

    def load(self, state: State) -> None:
        weight, bias = state[f"{self.linear}.weight"].flatten(1), state[f"{self.linear}.bias"]
        if not isinstance(self.ours, Dense):
            self.ours.load_state_dict({"weight": weight, "bias": bias})
            return
        self.ours.linear.load_state_dict({"weight": weight.roll(3 * self.offset_last, dims=1)})
        norm = {name: state[f"{self.norm}.{name}"] for name in _NORM_TENSORS}
        # Our linear layers have no bias, since batch norm's mean can take it up.
        self.ours.norm.load_state_dict(norm | {"running_mean": norm["running_mean"] - bias})


def import_checkpoint(
    path: Path, names: list[str] | None, radii: list[float] | None, up_axis: str
) -> tuple[nn.Module, ObjectManifest]:
    state = _read_state(path)
    segment = "conv2.weight" in state or "fp1.mlp_convs.0.weight" in state
    multi = any(key.startswith("sa1.conv_blocks") for key in state)
    name = f"pointnet2_{'part_seg' if segment else 'cls'}_{'msg' if multi else 'ssg'}"
    first = _size(state, "sa1.conv_blocks.0.0.weight" if multi else "sa1.mlp_convs.0.weight", 1)
    design = _with_radii(DESIGNS[name], radii)
    design = design.model_copy(update={"normals": first > (6 if segment else 3)})
    if segment:
        categories = _size(state, "fp1.mlp_convs.0.weight", 1) - 134 - 3 * design.normals
        labels = _part_labels(names, max(categories, 1), _size(state, "conv2.weight", 0))
    else:
        labels = _class_labels(names, _size(state, "fc3.weight", 0))

    network = design.build(labels)
    layers = _layers(network, multi, segment)
    _check_fit(path, name, state, layers)
    for layer in layers:
        layer.load(state)
    pose = {"pose": "given", "up": "optional", "up_axis": up_axis}
    provenance = Provenance(description=f"{name}, imported from {path.name}")
    plan = design.plan(segment).model_copy(update=pose)
    return network.eval(), ObjectManifest(
        task=labels.task, provenance=provenance, input=plan, labels=labels
    )


def _read_state(path: Path) -> State:
    """Beside tensors, allow only the NumPy scalars that the training metrics are stored as."""
    scalar = np.float64(0).__reduce__()[0]
    allowed = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    dtypes = [np.dtype, *(type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8"))]
    try:
        with torch.serialization.safe_globals([*allowed, *dtypes]):  # type: ignore[list-item]
            stored = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise ModelError(
            f"{path} is damaged, or holds Python objects that are not safe to load: "
            "save it with torch.save(model.state_dict(), path)"
        ) from error
    state = stored.get("model_state_dict", stored) if isinstance(stored, dict) else {}
    return {
        str(key).removeprefix("module."): torch.as_tensor(value if torch.is_tensor(value) else [])
        for key, value in state.items()
        if not str(key).endswith("num_batches_tracked")
    }


def _size(state: State, key: str, axis: int) -> int:
    return state[key].shape[axis] if key in state and state[key].ndim > 1 else 1


def _layers(network: nn.Module, multi: bool, segment: bool) -> list[_Layer]:
    def stack(ours: str, linear: str, norm: str, offset_last: bool = False) -> list[_Layer]:
        dense = [m for m in network.get_submodule(ours).modules() if isinstance(m, Dense)]
        first = 1 if ours == "neck" else 0
        return [
            _Layer(layer, f"{linear}{i + first}", f"{norm}{i + first}", offset_last and i == 0)
            for i, layer in enumerate(dense)
        ]

    layers = []
    for depth, level in enumerate(network.get_submodule("encoder.levels").children()):
        for scale, _ in enumerate(level.children()):
            linear, norm = (f"{kind}_blocks.{scale}." for kind in ("conv", "bn"))
            linear, norm = (linear, norm) if multi else ("mlp_convs.", "mlp_bns.")
            theirs = f"sa{depth + 1}."
            layers += stack(
                f"encoder.levels.{depth}.{scale}", theirs + linear, theirs + norm, multi
            )
    layers += stack("encoder.summary", "sa3.mlp_convs.", "sa3.mlp_bns.")
    for step in range(3 if segment else 0):
        layers += stack(f"ascents.{step}", f"fp{3 - step}.mlp_convs.", f"fp{3 - step}.mlp_bns.")
    layers += stack("neck", "conv" if segment else "fc", "bn")
    last = network.get_submodule("parts" if segment else "classes")
    assert isinstance(last, nn.Linear)
    return [*layers, _Layer(last, "conv2" if segment else "fc3", None)]


def _check_fit(path: Path, name: str, state: State, layers: list[_Layer]) -> None:
    wanted = {key: shape for layer in layers for key, shape in layer.shapes().items()}
    held = {key: tuple((t.flatten(1) if t.ndim > 1 else t).shape) for key, t in state.items()}
    faults = {
        "unexpected": [key for key in held if key not in wanted],
        "missing": [key for key in wanted if key not in held],
        "of the wrong shape": [key for key in wanted if held.get(key, wanted[key]) != wanted[key]],
    }
    if listed := [f"{len(k)} {kind}: {', '.join(k[:6])}" for kind, k in faults.items() if k]:
        raise ModelError(
            f"{path} is none of yanx27's PointNet++ classifiers or part segmenters. "
            f"Against the nearest, {name}, it has keys that do not fit: {'; '.join(listed)}"
        )


def _with_radii(design: PointNet2, radii: list[float] | None) -> PointNet2:
    if radii is None:
        return design
    stored = design.model_dump()
    scales = [scale for level in stored["levels"] for scale in level["scales"]]
    if len(radii) != len(scales) or not all(0 < radius < np.inf for radius in radii):
        usual = ",".join(str(scale["radius"]) for scale in scales)
        raise ModelError(f"this network takes {len(scales)} positive radii, usually {usual}")
    for scale, radius in zip(scales, radii, strict=True):
        scale["radius"] = radius
    return PointNet2.model_validate(stored)


def _class_labels(names: list[str] | None, count: int) -> Labels:
    if names is None:
        return MODELNET40 if count == 40 else Labels(classes=tuple(map(str, range(count))))
    if len(names) != count:
        raise ModelError(f"the network has {count} classes, but {len(names)} names were given")
    return Labels(classes=tuple(names))


def _part_labels(names: list[str] | None, categories: int, count: int) -> Labels:
    """A name is `category/part`, in the order of the outputs."""
    if names is None and (categories, count) == (16, 50):
        return SHAPENET_PART
    pairs = [name.rpartition("/")[::2] for name in names or map(str, range(count))]
    classes = list(dict.fromkeys(category for category, _ in pairs))
    if len(pairs) != count or pairs != sorted(pairs, key=lambda pair: classes.index(pair[0])):
        raise ModelError(f"the network has {count} parts: name each, one category after another")
    if len(classes) != categories:
        raise ModelError(
            f"the network takes {categories} categories, but the names cover {len(classes)}: "
            "give --classes a file with one category/part a line"
        )
    parts = tuple(tuple(part for c, part in pairs if c == category) for category in classes)
    return Labels(classes=tuple(category or "object" for category in classes), parts=parts)
