from collections import Counter
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation
from selenium.webdriver import Keys
from support import ROOT, ply

from pointserve.formats import read_file

EXAMPLES = ROOT / "service/pointserve/examples"


def swatches(page):
    rows = page.all("#legend > li > button")
    return {row.text.split()[0]: page.colour(row.text.split()[0]).tolist() for row in rows}


def test_a_streets_classes_are_counted_in_distinct_colours_that_another_frame_keeps(page, http):
    answer = http.post("/segment", content=(EXAMPLES / "street.laz").read_bytes()).json()
    page.example("street")
    assert "“street”" in page.find("#grounds").text
    counts = Counter(s["name"] for s in answer["segments"] if s["kind"] == "object")
    assert len(counts) > 1
    assert all(int(page.row(name).text.split()[1]) == n for name, n in counts.items())
    colours = swatches(page)
    assert (
        min(np.linalg.norm(np.subtract(*pair)) for pair in combinations(colours.values(), 2)) > 50
    )

    points = read_file(EXAMPLES / "street.laz").points
    page.open("half.ply", ply(points[points[:, 0] > 0]))
    again = swatches(page)
    assert len(again.keys() & colours.keys()) > 2
    assert all(again[name] == colours[name] for name in again.keys() & colours.keys())


def test_an_object_is_picked_approached_and_held_by_its_box(page):
    page.example("tabletop")
    name = page.all("#legend button")[0].text.split()[0]
    page.mouse_at(*page.middle_of(name)).click().perform()
    assert page.find("#legend ul [aria-pressed=true]").text.startswith(name)
    assert page.find("#selection-text").text.endswith(" m")
    far = page.drawn(name)
    page.press("Zoom to it")
    boxed = page.drawn(name)
    assert len(boxed) > len(far)

    page.find("#boxes").click()
    bare = page.drawn(name)
    assert len(boxed) > len(bare)
    margins = np.r_[bare.min(axis=0) - boxed.min(axis=0), boxed.max(axis=0) - bare.max(axis=0)]
    assert 0 < margins.max() < np.ptp(bare, axis=0).max() / 2


def test_a_tilted_frame_is_drawn_level(page):
    points = read_file(EXAMPLES / "tabletop.laz").points
    page.open("tilted.ply", ply(Rotation.from_euler("x", 123, degrees=True).apply(points)))
    assert "Up is -y, tilted 3" in page.find("#grounds").text
    page.find("#view").send_keys(*[Keys.UP] * 3)
    low, high = np.quantile(page.drawn("support"), [0.1, 0.9], axis=0)
    assert high[1] - low[1] < 0.1 * (high[0] - low[0])


def test_the_scene_options_reach_the_answer(page):
    page.example("room")
    page.choose("[name=model]", "street")
    page.choose("[name=unit]", "ft")
    assert "“street”" in page.find("#grounds").text
    assert "the unit is ft" in page.find("#grounds").text
    assert not page.all("[name=category]")
