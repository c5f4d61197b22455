import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.ui import Select
from support import furnished_floor, ply, wait_until

from pointserve.formats import read_cloud

FLAGS = """headless disable-quic no-first-run disable-background-networking disable-sync
disable-component-update enable-unsafe-swiftshader window-size=1200,800"""


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def find(browser, server):
    browser.get(server.url)
    return lambda selector: browser.find_element("css selector", selector)


def picture(find):
    return np.array(Image.open(io.BytesIO(find("#view").screenshot_as_png)).convert("RGB"), int)


def test_the_example_is_drawn_turned_and_downloaded(browser, server, find, downloads):
    find("#example").click()
    wait_until(lambda: "chair" in find("#legend-title").text, 60)
    assert find("#classes").text.startswith("chair")
    assert find("#legend").text.split()[::3] == ["back", "seat", "leg"]
    assert "network" in find("#timing").text
    wait_until(lambda: (np.ptp(picture(find), axis=2) > 60).mean() > 0.02, 60)

    before = picture(find)
    webdriver.ActionChains(browser).drag_and_drop_by_offset(find("#view"), 150, 20).perform()
    wait_until(lambda: (picture(find) != before).mean() > 0.02, 60)

    find("[data-format=ply]").click()
    wait_until((downloads / "chair-labelled.ply").exists, 60)
    assert len(read_cloud((downloads / "chair-labelled.ply").read_bytes()).points) == 4096
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert all(entry["name"].startswith(server.url) for entry in loaded)


def test_a_frame_and_a_choice_of_model(find, tmp_path):
    (tmp_path / "frame.ply").write_bytes(ply(furnished_floor()[0]))
    find("#file").send_keys(str(tmp_path / "frame.ply"))
    wait_until(lambda: find("#legend-title").text == "Scene", 60)
    assert "support" in find("#legend").text
    Select(find("#model")).select_by_visible_text("parts")
    wait_until(lambda: find("#legend-title").text.startswith("Parts"), 60)


def test_a_dropped_files_error_and_name_are_shown_as_text(browser, find):
    browser.execute_script("""
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["<b>hello</b>"], "<i>name</i>.ply"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));""")
    wait_until(find("#error").is_displayed, 60)
    assert "neither PLY nor PCD: it starts with '<b>hello</b>'" in find("#error").text
    assert find("#status").text == "<i>name</i>.ply"
