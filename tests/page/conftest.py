"""The page in a real Chromium, judged by what it draws."""

import io
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.ui import Select
from support import wait_until

FLAGS = """headless disable-quic no-first-run disable-background-networking disable-sync
disable-component-update enable-unsafe-swiftshader"""
IDLE = "return !document.querySelector('.transfer, [aria-busy=true]')"
BACKGROUND = (0x14, 0x17, 0x1C)


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def visit(self, url, phone=False):
        width, height = (360, 640) if phone else (840, 480)
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.devtools("Emulation.setDeviceMetricsOverride", **screen)
        self.devtools("Emulation.setTouchEmulationEnabled", enabled=phone)
        self.devtools(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.folder)
        )
        self.link()
        self.browser.get(url)
        self.wait_for("#examples button, #key-form:not([hidden])")

    def devtools(self, command, **arguments):
        self.browser.execute_cdp_cmd(command, arguments)

    def link(self, offline=False, bytes_per_second=-1):
        speeds = {"downloadThroughput": bytes_per_second, "uploadThroughput": bytes_per_second}
        self.devtools("Network.enable")
        self.devtools("Network.emulateNetworkConditions", offline=offline, latency=0, **speeds)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        found = self.browser.find_elements("css selector", selector)
        return [element for element in found if element.is_displayed()]

    def wait_for(self, selector):
        wait_until(lambda: self.all(selector), 120)
        return self.all(selector)[0]

    def settle(self):
        wait_until(lambda: self.browser.execute_script(IDLE), 120)

    def press(self, text):
        self.browser.find_element("xpath", f"//button[starts-with(., '{text}')]").click()

    def example(self, name):
        self.press(name)
        self.wait_for("#verdict")
        self.settle()

    def send(self, name, content):
        (self.folder / name).write_bytes(content)
        self.browser.execute_script("document.getElementById('file').value = ''")
        self.find("#file").send_keys(str(self.folder / name))

    def open(self, name, content):
        self.send(name, content)
        self.settle()

    def choose(self, selector, value):
        self.browser.execute_script("document.getElementById('options-panel').open = true")
        Select(self.find(selector)).select_by_value(value)
        self.settle()

    def downloaded(self, name):
        wait_until((self.folder / name).exists, 120)
        return (self.folder / name).read_bytes()

    def requests(self):
        script = "return performance.getEntriesByType('resource').map((entry) => entry.name)"
        return self.browser.execute_script(script)

    def row(self, name):
        path = f"//*[@id='legend']//button[span[@class='name'] = '{name}']"
        return self.browser.find_element("xpath", path)

    def colour(self, name):
        swatch = self.row(name).find_element("css selector", ".swatch").get_attribute("style")
        return np.array(re.findall(r"\d+", swatch.partition("rgb")[2])[:3], float)

    def picture(self):
        """The canvas's pixels, without what lies over it, and 0 where nothing is drawn."""
        self.settle()
        veil = "for (const e of document.querySelectorAll('main > :not(canvas)')) e.style.opacity ="
        self.browser.execute_script(f"{veil} 0")
        pixels = np.array(Image.open(io.BytesIO(self.find("#view").screenshot_as_png)), int)
        self.browser.execute_script(f"{veil} 1")
        pixels = pixels[3:-3, 3:-3, :3]  # Inside the focus ring.
        return pixels * (pixels != BACKGROUND).any(axis=2, keepdims=True)

    def drawn(self, name=None):
        """(x, y) from the canvas's middle of each pixel drawn, or each in a legend row's colour."""
        picture = self.picture()
        found = picture.any(axis=2)
        if name:
            colour = self.colour(name)
            # Shading scales a colour, and dimming leaves it under 70.
            lengths = np.linalg.norm(picture, axis=2) * np.linalg.norm(colour)
            found = (picture @ colour > 0.999 * lengths) & (picture.max(axis=2) > 70)
        return np.argwhere(found)[:, ::-1] - np.array(found.shape[::-1]) // 2

    def middle_of(self, name):
        pixels = self.drawn(name)
        return pixels[np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1).argmin()].tolist()

    def mouse_at(self, x, y):
        actions = webdriver.ActionChains(self.browser, duration=0)
        return actions.move_to_element_with_offset(self.find("#view"), x, y)


@pytest.fixture(scope="package")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser, server, tmp_path):
    opened = Page(browser, tmp_path)
    opened.visit(server.url)
    yield opened
    assert not [e for e in browser.get_log("browser") if e["source"] in ("javascript", "security")]
