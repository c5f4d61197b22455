"""The scene models' accuracy through a running server, with no option given.

python -m benchmarks.scenes DATA [--url URL] [--split validation] [--only street room ...]
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import boxes
from benchmarks.scene_scores import Compared
from pointserve.client import Client
from pointserve.runtime.model import read_manifest
from pointserve.runtime.store import ZOO
from pointserve_models.data.frames.files import read_labelled
from pointserve_models.data.frames.frame import Vocabulary
from pointserve_models.data.frames.sources import Source
from pointserve_models.evaluation.metrics import Confusion
from pointserve_models.evaluation.scenes import held_out, source_for

SETS = {
    "street": ["street/semantickitti", "street/pandaset", "street/kitti-boxes"],
    "room": ["room/nyu", "room/s3dis"],
    "tabletop": ["tabletop/mosd", "tabletop/washington"],
}
STREET_CLASSES = {
    "street/semantickitti": ("support", "building", "vegetation", "vehicle", "pole"),
    "street/pandaset": ("support", "building", "vegetation", "vehicle", "person"),
}
WASHINGTON = Source(
    classes={
        "bowl": ("bowl",),
        "box": ("cereal_box",),
        "cup": ("coffee_mug",),
        "can": ("soda_can",),
        "object": ("cap", "flashlight"),
    }
)


class Trial:
    """One data set's frames, and the answers to them."""

    def __init__(self, client, model, folder, split):
        self.client, self.model = client, model
        self.labels = read_manifest(ZOO / model).labels
        self.source = WASHINGTON if folder.name == "washington" else source_for(ZOO / model, folder)
        test = split == "test"
        self.files = list(read_labelled(folder / "test") if test else held_out(folder, self.source))
        self.compared = [self.compare(file) for file in self.files]

    def compare(self, file):
        vocabulary = Vocabulary(self.labels.classes)
        labels = self.source.labels_of(file, vocabulary)
        answer = self.client.segment(file.cloud.points)
        return Compared(answer, self.labels.classes, vocabulary.allowed[labels], file.instances)

    def ious(self, compared=None, names=None):
        confusion = Confusion(self.labels.classes)
        for frame in compared or self.compared:
            confusion.add(frame.truth, frame.predicted)
        ious = {name: iou for name, iou in confusion.ious().items() if name in (names or [name])}
        return {"mIoU": np.mean(list(ious.values())), **ious}

    def confident(self, names):
        return share([right for frame in self.compared for right in frame.confident(names)])


def share(outcomes):
    return f"{sum(outcomes)}/{len(outcomes)} = {100 * sum(outcomes) / max(len(outcomes), 1):.1f}%"


def show(title, figures):
    texts = (
        f"{k} {100 * v:.1f}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items()
    )
    print(f"  {title}: {', '.join(texts)}", flush=True)


def every_fourth_ring(file):
    """KITTI stores a sweep ring by ring, each starting straight ahead."""
    x, y, _ = file.cloud.points.T
    turns = np.unwrap(np.arctan2(y, x) % (2 * np.pi), discont=1.5 * np.pi) // (2 * np.pi)
    kept = np.maximum.accumulate(turns) % 4 == 0
    cloud = replace(file.cloud, points=file.cloud.points[kept])
    return replace(file, cloud=cloud, values=file.values[kept], instances=file.instances[kept])


def patchwork_ground_iou(trial):
    import pypatchworkpp

    both = either = 0
    for file, frame in zip(trial.files, trial.compared, strict=True):
        peer = pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())
        intensity = np.asarray(file.cloud.fields["intensity"], float)
        peer.estimateGround(
            np.column_stack([file.cloud.points, intensity / max(intensity.max(), 1)])
        )
        said = np.isin(np.arange(len(frame.truth)), peer.getGroundIndices())
        named = (frame.truth >= 0) & (frame.truth != frame.classes.index("object"))
        true = frame.truth == frame.classes.index("support")
        both, either = both + (said & true).sum(), either + ((said | true) & named).sum()
    return both / either


def street(trial, name):
    if name in STREET_CLASSES:
        show("IoU", trial.ious(names=STREET_CLASSES[name]))
    if name == "street/semantickitti":
        cut = [trial.compare(every_fourth_ring(file)) for file in trial.files]
        show("16 rings", trial.ious(cut, STREET_CLASSES[name]))
        show("Patchwork++", {"support": patchwork_ground_iou(trial)})
    found, as_ground = {"vehicle": [], "person": []}, []
    for frame in trial.compared:
        for own, segment, iou in frame.objects():
            true = frame.classes[frame.truth[own][0]]
            if own.sum() >= 50 and true in found:
                found[true].append(segment["name"] == true and iou > 0.5)
                as_ground.append(
                    (frame.predicted[own] == frame.classes.index("support")).mean() > 0.5
                )
    if as_ground:
        show(
            "found",
            {key: share(hits) for key, hits in found.items()} | {"as support": sum(as_ground)},
        )
    show("confident and right", {key: trial.confident([key]) for key in found})


def room(trial, name):
    show("IoU", trial.ious())
    show("confident and right", {"all": trial.confident(set(trial.labels.objects) - {"object"})})


def tabletop(trial, name):
    objects = [(frame, *found) for frame in trial.compared for found in frame.objects()]
    if name != "tabletop/washington":
        whole = share([segment["kind"] == "object" and iou > 0.8 for *_, segment, iou in objects])
        show(
            "objects",
            {"overlap F": np.mean([f.overlap_f() for f in trial.compared]), "whole": whole},
        )
    if "mosd" in name:
        return
    pairs = Counter((f.classes[f.truth[own][0]], segment["name"]) for f, own, segment, _ in objects)
    named = [true == said for true, said in pairs.elements() if true != "object"]
    names = set(trial.labels.objects) - {"object"}
    show("named", {"right": share(named), "confident and right": trial.confident(names)})
    show("true as said", {f"{true} as {said}": n for (true, said), n in sorted(pairs.items())})


def true_up(file, frame):
    """z, or for a camera's frame the normal of its labelled table. None if that is unlabelled."""
    if file.cloud.points[:, 2].min() < 0.2:
        return np.array([0.0, 0.0, 1.0])
    table = file.cloud.points[frame.truth == frame.classes.index("support")]
    if not len(table):
        return None
    normal = np.linalg.eigh(np.cov(table.T))[1][:, 0]
    return -normal * np.sign(normal @ table.mean(axis=0))


def framing(trial):
    """What the service works out for itself: as given, at any rotation, and in millimetres."""
    seen, rng = {}, np.random.default_rng(0)

    def note(key, outcome):
        seen.setdefault(key, []).append(bool(outcome))

    for file, frame in zip(trial.files, trial.compared, strict=True):
        points, up, turn = file.cloud.points, true_up(file, frame), Rotation.random(rng=rng)
        note("scene", frame.answer["mode"] == "scene")
        note("model", frame.answer["model"] == trial.model)
        note("sure", not frame.answer["uncertain"])
        turned = trial.client.segment(turn.apply(points))
        for key, answer, back in (
            ("up", frame.answer, np.copy),
            ("up turned", turned, turn.inv().apply),
        ):
            if up is not None:
                note(
                    key,
                    answer["scene"] and back(answer["scene"]["up"]) @ up > np.cos(np.radians(5)),
                )
        small = replace(frame, answer=trial.client.segment((points * 1000).astype(np.float32)))
        note("millimetres", (small.predicted == frame.predicted).mean() >= 0.9)
        note("/classify doubts", trial.client.classify(points)["uncertain"])
    show("framing", {key: f"{sum(hits)}/{len(hits)}" for key, hits in seen.items()})


def airborne(client, folder, model):
    """With low, medium and high vegetation as one class."""
    classes = ("ground", "vegetation", "building")
    confusion = Confusion(classes)
    for file in read_labelled(folder):
        answer = client.segment(file.path, model=model)
        kinds = [segment["name"].rpartition("_")[2] for segment in answer["segments"]]
        said = np.take([classes.index(k) if k in classes else -1 for k in kinds], answer["labels"])
        truth = np.select([np.isin(file.values, c) for c in (2, (3, 4, 5), 6)], range(3), -1)
        confusion.add(truth, said)
    show("IoU", {"mIoU": np.mean(list(confusion.ious().values())), **confusion.ious()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--only", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--airborne", metavar="MODEL", help="only score this, on DATA/airborne")
    given = parser.parse_args()
    with Client(given.url, timeout=300) as client:
        if given.airborne:
            airborne(client, given.data / "airborne/test", given.airborne)
            return
        for model in given.only:
            for name in SETS[model]:
                if (given.data / name / ("test" if given.split == "test" else "train")).exists():
                    print(name)
                    trial = Trial(client, model, given.data / name, given.split)
                    {"street": street, "room": room, "tabletop": tabletop}[model](trial, name)
                    framing(trial)
        if "tabletop" in given.only:
            found = list(boxes.errors(client))
            centre, side, angle = np.median(found, axis=0)
            print(f"{len(found)} boxes: centre {centre:.2f} cm, side {side:.2f} cm, {angle:.1f}°")


if __name__ == "__main__":
    main()
