"""The page in headless Chromium, against the shared service."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from tests.pictures import jpeg, saved
from tests.services import edited, encoded, new_photo

MARKUP = '<img src=x onerror="document.title=1"><b>bold'
HAND_OVER = """([kind, data]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "handed.jpg"));
  const event = kind === "drop" ? new DragEvent(kind, {dataTransfer: transfer, bubbles: true})
                                : new ClipboardEvent(kind, {clipboardData: transfer, bubbles: true});
  document.body.dispatchEvent(event);
}"""


def choose(page, data, name="query.jpg"):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": data})


def visit(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()


def turned_by_exif(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(picture.crop((60, 40, 420, 300)).transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


COPIES = {
    "mirrored": lambda picture: edited(ImageOps.mirror(picture)),
    "keystoned": lambda picture: jpeg(
        picture.transform(
            (420, 320),
            Image.Transform.PERSPECTIVE,
            (0.9, 0.1, 30, 0, 1, 20, 0, 5e-4),
            Image.Resampling.BICUBIC,
        )
    ),
    "exif": turned_by_exif,
    "tiff": lambda picture: saved(picture.crop((40, 60, 400, 330)).resize((2000, 1500)), "TIFF"),
}


@pytest.mark.parametrize("kind", COPIES)
def test_the_wipe_lays_the_two_pictures_exactly_over_each_other(page, add, kind):
    picture = new_photo()
    add(jpeg(picture))
    choose(page, COPIES[kind](picture))
    expect(page.locator(".side polygon.outline")).to_have_count(2)
    slider, views = page.get_by_role("slider"), []
    for key in ("Home", "End"):
        slider.press(key)
        view = Image.open(io.BytesIO(page.locator(".stage").screenshot())).convert("L").resize((160, 120))
        views.append(np.asarray(view, float)[25:95, 30:130].ravel())
    assert not np.array_equal(*views)
    assert np.corrcoef(*views)[0, 1] > 0.95


def test_dropping_and_pasting_search_and_names_stay_text(page, add):
    picture = new_photo()
    add(jpeg(picture), key=MARKUP, metadata=json.dumps({MARKUP: MARKUP}))
    page.evaluate(HAND_OVER, ["drop", encoded(edited(picture))])
    expect(page.get_by_role("heading", level=1)).to_have_text("1 copy")
    expect(page.locator(".record").get_by_text(MARKUP, exact=True)).to_have_count(3)
    assert page.locator("main b, img[onerror]").count() == 0
    page.evaluate(HAND_OVER, ["paste", encoded(jpeg(new_photo()))])
    expect(page.get_by_role("heading", level=1)).to_have_text("No copy")
    choose(page, b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("could not be checked")


def test_arrow_keys_step_through_matches_and_lead_on_to_similar_pictures(page, add):
    picture = new_photo()
    add(jpeg(picture), key="whole")
    add(edited(picture), key="cropped")
    add(jpeg(new_photo()), collection="elsewhere")
    choose(page, jpeg(picture))
    expect(page.locator(".summary")).to_contain_text("Same file")
    page.locator(".hit").first.press("ArrowRight")
    expect(page.locator(".record")).to_contain_text("cropped")
    page.get_by_label("Collection").select_option(add.collection)
    page.locator(".heading").get_by_role("link", name="More like this").press("Enter")
    expect(page.locator(".card .name")).to_have_text(["whole", "cropped"])
    page.locator(".card").first.get_by_role("link", name="Find copies").click()
    expect(page.locator(".hit .name")).to_have_text(["cropped"])


def test_a_match_arrives_by_itself_shows_as_a_group_and_stays_dismissed(page, add):
    picture = new_photo()
    add(jpeg(picture), key="earlier")
    page.set_viewport_size({"width": 1200, "height": 600})
    visit(page, "Matches")
    expect(page.get_by_text("Live")).to_be_visible()
    add(edited(picture), key=f"late {MARKUP}")
    row = page.locator(".pair", has_text=f"late {MARKUP}")
    row.get_by_role("button", name="Compare").click()
    expect(row.get_by_role("slider")).to_be_attached()
    place, other = row.bounding_box()["y"], jpeg(new_photo())
    for key in ("one", "newer twin"):
        add(other, key=key, collection="elsewhere")
    expect(page.locator(".pair").first).to_contain_text("newer twin")
    assert row.bounding_box()["y"] == pytest.approx(place, abs=2)

    visit(page, "Duplicates")
    page.get_by_label("Collection").select_option(add.collection)
    expect(page.locator(".card .name")).to_have_text(["earlier", f"late {MARKUP}"])

    visit(page, "Matches")
    row.get_by_role("button", name="Not a match").click()
    row.get_by_role("button", name="Dismiss").click()
    expect(row).to_have_count(0)
    page.reload()
    expect(page.get_by_text("Live")).to_be_visible()
    assert row.count() == 0


def test_status_lists_failures_and_every_view_fits_a_phone(page, add, drop, service):
    picture = new_photo()
    add(jpeg(picture), key="long" * 40)
    (drop / "<b>cut.jpg").write_bytes(jpeg(picture)[:2000])
    page.set_viewport_size({"width": 360, "height": 740})
    choose(page, edited(picture))
    fits = "document.documentElement.scrollWidth <= innerWidth"
    expect(page.get_by_role("slider")).to_be_attached()
    assert page.evaluate(fits)
    for section in ("Search", "Matches", "Duplicates", "Pictures", "Status"):
        visit(page, section)
        expect(page).to_have_title(re.compile(section))
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate(fits), section
    expect(page.locator(".rows li", has_text="<b>cut.jpg")).to_contain_text("ends before")
    (drop / "<b>cut.jpg").unlink()


def test_an_outage_is_said_and_can_be_retried(page, add):
    picture = new_photo()
    add(jpeg(picture))
    page.route("**/v1/query", lambda route: route.abort(), times=1)
    page.route("**/v1/render", lambda route: route.abort())
    choose(page, saved(picture, "TIFF"))
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("1 copy")
    expect(page.get_by_text("Nothing to wipe between")).to_be_visible()
    expect(page.locator(".side polygon.outline")).to_have_count(1)


def test_the_token_leaves_the_address_and_a_wrong_one_is_asked_for_again(page, site):
    assert page.url == f"{site.address}/#search"
    visit(page, "Status")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Searchable")).to_be_visible()
    assert page.evaluate("localStorage.length + document.cookie.length") == 0
