"""A trained network in one safetensors file: fp16 weights, and a card that says what they are."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from pointserve.errors import ModelError
from pointserve.files import written_whole
from pointserve.records import Stored
from pointserve.runtime.manifest import Manifest, ObjectManifest
from pointserve_models.networks import Architecture
from pointserve_models.networks.pyramid import Pyramid, PyramidNetwork

WEIGHTS_FILE = "weights.safetensors"


class Card(Stored):
    architecture: Annotated[Architecture | Pyramid, Field(discriminator="kind")]
    manifest: Manifest

    def build(self) -> nn.Module:
        design, manifest = self.architecture, self.manifest
        if isinstance(design, Pyramid) and not isinstance(manifest, ObjectManifest):
            return PyramidNetwork(design, manifest.input, manifest.outputs)
        if isinstance(manifest, ObjectManifest) and not isinstance(design, Pyramid):
            return design.build(manifest.labels)
        raise ModelError(f"a {design.kind} network cannot do the task {manifest.task}")

    def with_manifest(self, **changes: object) -> Self:
        return self.model_copy(update={"manifest": self.manifest.model_copy(update=changes)})


def save_checkpoint(folder: Path, network: nn.Module, card: Card) -> None:
    # Batch norm's statistics can leave the range of fp16, and vectors take little room.
    state = network.state_dict().items()
    tensors = {name: (t.half() if t.ndim > 1 else t).cpu().contiguous() for name, t in state}
    with written_whole(folder / WEIGHTS_FILE) as draft:
        save_file(tensors, draft, metadata={"card": card.model_dump_json()})


def load_checkpoint(path: Path) -> tuple[nn.Module, Card]:
    """Open a checkpoint file, its folder, or the name of a shipped one."""
    path = find_checkpoint(path)
    try:
        with safe_open(path, "pt") as stored:
            card = Card.model_validate_json((stored.metadata() or {}).get("card", "{}"))
            state = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        network = card.build()
        network.load_state_dict(state)
    except (SafetensorError, ValidationError, RuntimeError) as error:
        raise ModelError(f"{path} is not a usable pointserve checkpoint: {error}") from error
    return network.eval(), card


def find_checkpoint(path: Path) -> Path:
    # Wheels carry the shipped checkpoints inside this package; a checkout has them beside it.
    shipped = [folder / "checkpoints" / path for folder in Path(__file__).parents[:2]]
    for candidate in [path, *(folder / WEIGHTS_FILE for folder in [path, *shipped])]:
        if candidate.is_file():
            return candidate
    raise ModelError(f"{path} is neither a checkpoint nor the name of a shipped one")
