import json

import httpx
import numpy as np
import pytest
from support import CHAIR, CHAIR_FILE, pcd, ply, run_server

from pointserve.formats import read_cloud

IN_VIEW = """const box = arguments[0].getBoundingClientRect();
return arguments[0].contains(document.elementFromPoint(box.x + box.width / 2, box.y + 9))"""


def uploads(page):
    return [url for url in page.requests() if "filename=" in url]


def test_one_upload_gives_the_picture_and_the_downloads_and_no_other_host_is_asked(page, server):
    page.open("my.chair.pcd", pcd(CHAIR))
    page.press("Download")
    labelled = read_cloud(page.downloaded("my.chair-labelled.pcd"), fields=["label"])
    page.choose("#format", "json")
    page.press("Download")
    answer = json.loads(page.downloaded("my.chair-labelled.json"))
    assert np.array_equal(labelled.points, CHAIR)
    assert labelled.fields["label"].tolist() == answer["labels"]
    assert len(uploads(page)) == 1
    assert all(url.startswith(server.url) for url in page.requests())


def test_options_show_while_they_apply_and_are_reset_for_the_next_file(page):
    page.example("chair")
    page.choose("[name=category]", "lamp")
    page.choose("[name=up]", "-x")
    assert "lamp" in page.find("#verdict").text
    assert page.find("summary").text == "Options: up -x, category lamp"
    page.open("next.ply", ply(CHAIR))
    assert page.find("summary").text == "Options"
    assert uploads(page)[-1].endswith("?filename=next.ply")


def test_a_slow_download_shows_progress_and_keeps_its_own_name_and_points(page):
    page.open("first.ply", ply(CHAIR[:3000]))
    page.choose("#format", "pcd")
    page.link(bytes_per_second=2000)
    page.press("Download")
    assert "first-labelled.pcd" in page.wait_for(".transfer").text
    assert page.all(".transfer progress")
    page.press("chair")
    page.link()
    assert len(read_cloud(page.downloaded("first-labelled.pcd")).points) == 3000


def test_a_slow_request_can_be_cancelled(page):
    page.link(bytes_per_second=2000)
    page.send("slow.ply", ply(CHAIR))
    page.wait_for(".transfer button").click()
    page.settle()
    assert not page.all("#verdict, #error")
    page.link()
    page.example("chair")


def test_a_cut_connection_gives_an_error_in_view_and_another_try(page, server):
    page.visit(server.url, phone=True)
    page.example("chair")
    page.choose("#format", "npy")
    page.link(offline=True)
    page.press("Download")
    assert "cannot be reached" in page.wait_for("#error").text
    assert page.browser.execute_script(IN_VIEW, page.find("#error"))
    page.link()
    page.press("Try again")
    assert page.downloaded("chair-labelled.npy").startswith(b"\x93NUMPY")
    assert not page.all("#error")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a kind of file that can be read"),
        (b"ply\nformat ascii 1.0\nelement vertex \x01\xfe\nend_header\n", "something unreadable"),
        (b"ply\nformat ascii 1.0\nelement vertex <b>bold</b>\nend_header\n", "<b>bold</b>"),
    ],
    ids=["picture", "bytes", "markup"],
)
def test_a_dropped_files_error_is_in_plain_words_and_its_text_stays_text(page, content, words):
    drop = """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(arguments[0])], "<i>name</i>.ply"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));"""
    page.browser.execute_script(drop, list(content))
    text = page.wait_for("#error-text").text
    assert text.startswith("No answer for <i>name</i>.ply.")
    assert words in text
    assert "\\" not in text


def test_a_missing_option_is_named_as_the_page_names_it(page):
    page.example("chair")
    page.choose("[name=model]", "pointnet")
    assert page.find("#error-text").text.endswith("which way is up. Set Up under Options.")
    page.choose("[name=up]", "y")
    assert "pointnet" in page.find("#grounds").text


def test_a_headerless_file_is_sent_only_once_its_columns_are_given(page):
    page.open("sweep.bin", np.c_[CHAIR, np.ones(len(CHAIR))].astype("<f4").tobytes())
    assert "Set Columns under Options" in page.find("#error").text
    page.browser.switch_to.active_element.send_keys("4\n")
    assert page.wait_for("#verdict").text.startswith("chair")
    assert len(uploads(page)) == 1


def test_a_server_with_a_key_and_a_small_limit(page, http):
    with run_server(api_key="sésame", max_upload="1MiB", workers=1, drain_seconds=0) as server:
        page.visit(server.url)
        assert not page.all("#error")
        page.send("chair.ply", CHAIR_FILE.read_bytes())
        page.find("#key").send_keys("wrong\n")
        assert "did not accept that key" in page.wait_for("#error").text
        page.find("#key").clear()
        page.find("#key").send_keys("sésame\n")
        assert page.wait_for("#verdict").text.startswith("chair")

        page.open("large.ply", bytes(2**21))
        assert "limit of 1.0 MiB" in page.find("#error").text
        assert len(uploads(page)) == 1

        for route in ("view", "download"):
            assert httpx.post(f"{server.url}/page/{route}").status_code == 401
        schema = httpx.get(f"{server.url}/openapi.json").json()
    (name,) = schema["security"][0]
    assert schema["components"]["securitySchemes"][name] == {"type": "http", "scheme": "bearer"}
    assert "security" not in http.get("/openapi.json").json()
