"""What is known of the two public data sets, whichever copy is read."""

from pointserve.runtime.manifest import Labels, Provenance

# The part numbers are the data set's; their names are model-labelled from renders.
_PARTS = {
    "airplane": ("body", "wing", "tail", "engine"),
    "bag": ("handle", "body"),
    "cap": ("panels", "peak"),
    "car": ("roof", "hood", "wheel", "body"),
    "chair": ("back", "seat", "leg", "arm"),
    "earphone": ("earcup", "headband", "other"),
    "guitar": ("head", "neck", "body"),
    "knife": ("blade", "handle"),
    "lamp": ("base", "shade", "canopy", "pole"),
    "laptop": ("keyboard", "screen"),
    "motorbike": ("gastank", "seat", "wheel", "handlebar", "light", "frame"),
    "mug": ("handle", "body"),
    "pistol": ("barrel", "handle", "trigger"),
    "rocket": ("body", "fin", "nose"),
    "skateboard": ("wheel", "deck", "truck"),
    "table": ("top", "leg", "other"),
}
SHAPENET_PART = Labels(classes=tuple(_PARTS), parts=tuple(_PARTS.values()))

_CLASSES = """
    airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door
    dresser flower_pot glass_box guitar keyboard lamp laptop mantel monitor night_stand person
    piano plant radio range_hood sink sofa stairs stool table tent toilet tv_stand vase wardrobe
    xbox
"""
MODELNET40 = Labels(classes=tuple(_CLASSES.split()))

_MODELNET = Provenance(
    data="ModelNet40",
    credit="Wu et al., 3D ShapeNets, CVPR 2015",
    terms="Research only: ModelNet40 is for academic research.",
)
_SHAPENET = Provenance(
    data="ShapeNetPart",
    credit="Yi et al., ACM TOG 2016; Chang et al., ShapeNet, 2015",
    terms="Research only: ShapeNet is for non-commercial research and education.",
)


def provenance_of(labels: Labels) -> Provenance:
    return {MODELNET40: _MODELNET, SHAPENET_PART: _SHAPENET}.get(labels, Provenance())
