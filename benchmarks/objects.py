"""Measure the objects' models on what `pointserve evaluate` does not: strays, unknown things,
real scans, whether the two routes agree, and a user's own classes in cluttered frames."""

import argparse
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from tests.strays import STRAYS

from pointserve.client import Client, ClientError
from pointserve.tasks.agreement import agree
from pointserve_models.data.cutouts import cut_out
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.frames.files import read_labelled
from pointserve_models.data.simulation.meshes import Meshes, read_mesh
from pointserve_models.evaluation.conditions import ROTATED
from pointserve_models.training.recipes import read_recipe

RECIPE = Path(__file__).parents[1] / "models/checkpoints/shapes/recipe.json"
NYU = "bathtub bed bookshelf chair desk dresser lamp night_stand sink sofa table toilet"
FURNITURE = {
    "room/nyu": {name: name for name in NYU.split()},
    "room/s3dis": {"bookcase": "bookshelf", "chair": "chair", "sofa": "sofa", "table": "table"},
}
COMMON, LARGE = ("bed", "chair", "sofa", "table"), 500
STRAY_SHAPES, STRAY_SIZES = 200, (128, 300, 1024)
CLUTTERED_FRAMES, NAMED_PER_FRAME, FEWEST_POINTS = 60, 4, 100


def show(name, hits):
    print(f"| {name} | {100 * np.mean(hits):.1f} | {len(hits)} |", flush=True)


def turned_shapes(given, folder="modelnet40"):
    dataset, rng = read_dataset(given.data / folder), np.random.default_rng(0)
    shapes = dataset.validation if given.validation else dataset.test
    return [ROTATED.apply(shapes[i], rng).points for i in rng.permutation(len(shapes))]


def strays(client, given):
    def label(points):
        try:
            return client.classify(points, model=given.model)["label"]
        except ClientError:
            return None

    rng, shapes = np.random.default_rng(0), turned_shapes(given)[:STRAY_SHAPES]
    for size in STRAY_SIZES:
        clouds = [points[:size].astype(float) for points in shapes]
        clouds = [(p - p.mean(axis=0)) / np.ptp(p, axis=0).max() for p in clouds]
        clean = [client.classify(points, model=given.model)["label"] for points in clouds]
        for name, make in STRAYS.items():
            spoilt = [label(np.vstack([points, make(points, rng)])) for points in clouds]
            show(f"keep their label: {size} points and {name}", np.equal(spoilt, clean))


def unknown(client, given):
    (source,) = (s for s in read_recipe(given.recipe).supplements if s.folder == "other-shapes")
    dataset, rng = read_dataset(given.data / source.folder), np.random.default_rng(0)
    (taught,), classes = source.classes.values(), dataset.labels.classes
    shapes = dataset.validation if given.validation else dataset.train + dataset.validation
    clouds = [
        ROTATED.apply(shape, rng).points
        for shape in shapes
        if (classes[shape.label] in taught) == given.validation
    ]
    show(
        "flagged: unknown shapes",
        [client.classify(c, model=given.model)["uncertain"] for c in clouds],
    )


def scans(client, given):
    rng, every = np.random.default_rng(0), []
    held_out = {source.folder: source.held_out for source in read_recipe(given.recipe).supplements}
    for folder, classes in FURNITURE.items():
        rows = []
        for file in read_labelled(given.data / folder / ("train" if given.validation else "test")):
            if given.validation and not any(fnmatch(file.name, p) for p in held_out[folder]):
                continue
            for name, points in cut_out(file, classes):
                answer = client.classify(Rotation.random(rng=rng).apply(points), model=given.model)
                large = classes[name] in COMMON and len(points) >= LARGE
                rows.append((answer["label"] == classes[name], not answer["uncertain"], large))
        every += rows
        _show_scans(folder, rows)
    _show_scans("both", every)
    _show_scans(f"{', '.join(COMMON)} of {LARGE} points or more", [row for row in every if row[2]])


def _show_scans(name, rows):
    right, confident, _ = np.transpose(rows)
    show(f"{name}: right", right)
    show(f"{name}: confident", confident)
    show(f"{name}: right, of the confident", right[confident])


def agreement(client, given):
    clashes = []
    for points in turned_shapes(given):
        named, parts = client.classify(points), client.segment(points)
        confident = not (named["uncertain"] or parts["uncertain"])
        clashes.append(confident and not agree(named["label"], parts["category"]))
    show("two confident answers that disagree", clashes)


def modes(client, given):
    for folder in ("modelnet40", "shapenetpart"):
        answers = map(client.segment, turned_shapes(given, folder))
        show(f"{folder}: taken for objects", [answer["mode"] == "object" for answer in answers])


def own(client, given):
    """Frames of `--meshes`, in metres with z up, among generated things; and mOSD's real ones."""
    from pointserve_models.data.simulation.tabletop import tabletop

    meshes = [(path.stem, read_mesh(path)) for path in sorted(given.meshes.iterdir())]
    rng, names, rows = np.random.default_rng(int(given.validation)), dict(meshes), []
    for _ in range(CLUTTERED_FRAMES):
        chosen = [meshes[i] for i in rng.permutation(len(meshes))[:NAMED_PER_FRAME]]
        frame = tabletop(Meshes(), rng, chosen)
        answer = client.segment(frame.points, model=given.model, mode="scene")
        for index, thing in enumerate(frame.things):
            if thing.label in names and (seen := frame.owners == index).sum() >= FEWEST_POINTS:
                alone = client.classify(frame.points[seen], model=given.model, up="z")
                found = _segment_of(answer, seen)
                right = found["name"] == thing.label
                rows.append(
                    (right, right and not found["uncertain"], alone["label"] == thing.label)
                )
    for name, hits in zip(
        ("named", "named confidently", "named, if cut out truly"), np.transpose(rows), strict=True
    ):
        show(f"own objects in cluttered frames: {name}", hits)

    confident = []
    for file in read_labelled(given.data / ("mosd" if given.validation else "tabletop/mosd/test")):
        answer = client.segment(file.cloud.points, model=given.model, mode="scene")
        for number in np.unique(file.instances[file.instances > 0]):
            found = _segment_of(answer, file.instances == number)
            confident.append(found["name"] in names and not found["uncertain"])
    show("mOSD's objects given a confident name", confident)


def _segment_of(answer, mask):
    labels = np.asarray(answer["labels"])[mask]
    return answer["segments"][np.bincount(labels[labels >= 0], minlength=1).argmax()]


if __name__ == "__main__":
    sections = {
        section.__name__: section for section in (strays, unknown, scans, agreement, modes, own)
    }
    parser = argparse.ArgumentParser("python -m benchmarks.objects", description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders that the recipe names")
    parser.add_argument("--url", default="localhost:8000")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections)[:-1])
    parser.add_argument("--validation", action="store_true", help="leave the test splits alone")
    parser.add_argument("--model", help="a classifier; for `own`, the one trained on --meshes")
    parser.add_argument("--meshes", type=Path)
    parser.add_argument("--recipe", type=Path, default=RECIPE, help="says what was held out")
    arguments = parser.parse_args()
    print("| | Percent | Of |\n| --- | ---: | ---: |")
    for section in arguments.only:
        sections[section](Client(arguments.url), arguments)
