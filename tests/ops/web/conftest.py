"""An HTTP client and a browser, both for the shared service."""

import os
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from replik.ops.service import presence
from replik.ops.web.access import login_link

PATIENCE_SECONDS = 120


def require(*programs):
    """The first of these that is installed. Only CI may not do without."""
    found = next(filter(None, map(shutil.which, programs)), None)
    if not found:
        (pytest.fail if os.getenv("CI") else pytest.skip)(f"needs {programs[0]}")
    return found


def connect(address, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=address, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)


@pytest.fixture(scope="session")
def site(service):
    return presence.find(service.settings.data)


@pytest.fixture(scope="session")
def http(site):
    with connect(site.address, site.token) as client:
        yield client


@pytest.fixture
def add(http, request):
    """Adds a picture to a collection of this test's own, which `add.collection` names."""

    def add(image, **fields):
        response = http.post(
            "/v1/images", files={"image": image}, data={"collection": add.collection} | fields
        )
        assert response.status_code == 200, response.text
        return response.json()["entry"]

    add.collection = "".join(filter(str.isalnum, request.node.name))[-60:]
    return add


@pytest.fixture(scope="module")
def browser():
    program = require("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, site):
    """Signed in by the link. It fails the test on any script error, breach of policy or stray request."""
    with browser.new_context(viewport={"width": 1200, "height": 900}, reduced_motion="reduce") as context:
        page, trouble = context.new_page(), []
        page.set_default_timeout(PATIENCE_SECONDS * 1000)

        def check(request):
            is_own = request.url.removeprefix("blob:").startswith(f"{site.address}/")
            if not is_own or site.token in request.url.partition("#")[0] or request.headers.get("referer"):
                trouble.append(request.url)

        page.on("request", check)
        page.on("pageerror", trouble.append)
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line.text))
        page.goto(login_link(site.address, site.token))
        yield page
        assert trouble == []
