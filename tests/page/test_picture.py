import numpy as np
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from support import CHAIR, ply, table_mesh


def height(pixels):
    return np.ptp(pixels[:, 1])


def test_the_chair_stands_upright_in_its_legends_colours_and_can_be_stood_otherwise(page):
    page.example("chair")
    assert page.find("#verdict").text.startswith("chair")
    assert "shapes" in page.find("#grounds").text
    assert page.middle_of("back")[1] < page.middle_of("seat")[1] < page.middle_of("leg")[1]

    for _ in range(5):
        if "-y" not in page.find("#upright").text:
            page.press("Turn upright")
    assert page.middle_of("back")[1] > page.middle_of("leg")[1]


def test_a_coarse_mesh_is_drawn_with_shaded_faces_coloured_by_part(page):
    corners, faces = table_mesh()
    page.open("table.ply", ply(corners + np.array([5e5, 5e6, 0]), faces=faces))
    top, legs = page.drawn("top"), page.drawn("leg")
    assert len(top) > 10_000
    assert len(legs) > 2_000
    assert np.median(top[:, 1]) < np.median(legs[:, 1])
    picture = page.picture()
    leg_reds = picture[picture[..., 0] > picture[..., 2], 0]
    assert (np.bincount(leg_reds) > 500).sum() >= 2


def test_rows_and_points_select_each_other_and_classes_can_be_hidden(page):
    page.example("chair")
    seat, whole = page.middle_of("seat"), len(page.drawn())
    page.row("leg").click()
    assert len(page.drawn("leg")) > 500
    assert not len(page.drawn("seat"))

    page.mouse_at(*seat).click().perform()
    assert [row.text.split()[0] for row in page.all("[aria-pressed=true]")] == ["seat"]
    assert page.find("#selection-text").text.startswith("seat")
    assert not len(page.drawn("leg"))

    page.find("[aria-label='Show seat']").click()
    assert not len(page.drawn("seat"))
    assert 0 < len(page.drawn()) < 0.9 * whole


def test_the_files_own_colours_can_be_shown(page):
    red, none = np.ones(len(CHAIR)), np.zeros(len(CHAIR))
    page.open("red.ply", ply(CHAIR, red=red, green=none, blue=none))
    page.choose("#colouring", "file")
    assert page.picture().any(axis=(0, 1)).tolist() == [True, False, False]


def test_the_mouse_zooms_at_the_cursor_within_limits_and_turns_about_what_it_shows(page):
    page.example("chair")
    first, back, size = page.picture(), page.middle_of("back"), len(page.drawn("back"))

    def scroll(amount):
        origin = ScrollOrigin.from_element(page.find("#view"), *back)
        page.mouse_at(*back).scroll_from_origin(origin, 0, amount).perform()

    scroll(-500)
    assert len(page.drawn("back")) > 2 * size
    assert np.abs(page.drawn("back") - back).sum(axis=1).min() < 12
    page.mouse_at(*back).key_down(Keys.SHIFT).click_and_hold().move_by_offset(
        -back[0], -back[1]
    ).release().key_up(Keys.SHIFT).perform()
    page.settle()
    page.mouse_at(0, 0).click_and_hold().move_by_offset(190, 0).release().perform()
    assert np.abs(page.middle_of("back")).max() < 80

    scroll(20_000)
    assert 20 < height(page.drawn()) < 80
    page.press("Reset view")
    assert np.array_equal(page.picture(), first)


def test_the_keyboard_turns_moves_and_zooms(page):
    page.example("chair")
    first = page.drawn()
    page.find("#view").send_keys("--")
    smaller = page.drawn()
    assert 0.6 < height(smaller) / height(first) < 0.7
    page.find("#view").send_keys(Keys.SHIFT, Keys.RIGHT, Keys.RIGHT)
    assert np.allclose(page.drawn().mean(axis=0) - smaller.mean(axis=0), [30, 0], atol=5)
    page.find("#view").send_keys("0", *[Keys.DOWN] * 8)
    assert height(page.drawn()) < 0.85 * height(first)


def test_a_phone_pinches_pans_and_turns_and_its_controls_fit_a_finger(page, server):
    page.visit(server.url, phone=True)
    page.example("chair")

    def touch(*steps):
        for kind, places in zip(["touchStart", "touchMove", "touchEnd"], [*steps, []], strict=True):
            points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
            page.devtools("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    first = page.drawn()
    touch([(80, 160), (280, 160)], [(180, 160), (280, 160)])
    pinched = page.drawn()
    assert 0.45 < height(pinched) / height(first) < 0.55
    assert 40 < pinched[:, 0].mean() < 60
    touch([(180, 60)], [(180, 200)])
    assert height(page.drawn()) < 0.85 * height(pinched)

    page.find("summary").click()
    assert min(e.size["height"] for e in page.all("button, select, summary, a, .tick")) >= 44
    assert page.browser.execute_script("return document.documentElement.scrollWidth") == 360
    assert "pinch" in page.find("#controls").text


def test_a_large_cloud_arrives_in_slices_and_nothing_is_drawn_at_rest(page):
    page.browser.execute_script("""
        const {prototype} = WebGL2RenderingContext, {drawArrays} = prototype;
        window.slices = [];
        prototype.drawArrays = function (mode, first, count) {
          if (mode === this.POINTS) slices = [...(first ? slices : []), count];
          drawArrays.call(this, mode, first, count);
        };""")
    noise = np.random.default_rng(0).normal(0, 3, (50 * len(CHAIR), 3))
    page.open("large.ply", ply((np.tile(CHAIR, (50, 1)) + noise).astype(np.float32)))
    slices = page.browser.execute_script("return slices.splice(0)")
    assert len(slices) > 1
    assert sum(slices) == len(noise)
    assert len(page.drawn("seat")) > 2_000
    assert page.browser.execute_script("return slices") == []
