"""Write docs/page.png: the page's four examples. Needs Chromium and a running server.

python examples/make_picture.py [URL]
"""

import io
import os
import shutil
import sys
from pathlib import Path

from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

EXAMPLES = ("chair", "street", "room", "tabletop")
WIDTH, HEIGHT, GAP = 940, 600, 6
DRAWN = """return document.getElementById("source").textContent.startsWith(arguments[0])
    && !document.querySelector(".transfer, [aria-busy=true]")"""


def photograph(browser: webdriver.Chrome, example: str) -> Image.Image:
    button = f"//button[. = '{example}']"
    wait = WebDriverWait(browser, 120)
    wait.until(lambda _: browser.find_element("xpath", button)).click()
    wait.until(lambda _: browser.execute_script(DRAWN, example))
    return Image.open(io.BytesIO(browser.get_screenshot_as_png()))


def main(url: str = "http://127.0.0.1:8000") -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "hide-scrollbars", "enable-unsafe-swiftshader"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    sheet = Image.new("RGB", (2 * WIDTH + GAP, 2 * HEIGHT + GAP), "white")
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        screen = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(url)
        for i, example in enumerate(EXAMPLES):
            place = (i % 2 * (WIDTH + GAP), i // 2 * (HEIGHT + GAP))
            sheet.paste(photograph(browser, example), place)
    sheet.save(Path(__file__).parents[1] / "docs/page.png", optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
