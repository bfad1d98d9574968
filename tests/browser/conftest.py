"""A headless Chromium and the built book, for the tests in this folder."""

import os
import shutil
from pathlib import Path

import _fresh_build
import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
STAY_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def browser():
    """The program named by KINKBOOK_CHROMIUM, or else the first Chromium on the PATH."""
    if chosen := os.environ.get("KINKBOOK_CHROMIUM"):
        program = shutil.which(chosen) or pytest.fail(
            f"KINKBOOK_CHROMIUM is {chosen!r}, which is not a program", pytrace=False
        )
    else:
        program = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if program is None:
        advice = "Chromium is missing: install it, or set KINKBOOK_CHROMIUM to its path."
        if os.environ.get("KINKBOOK_REQUIRE_EXTRAS") == "1":
            pytest.fail(advice, pytrace=False)
        pytest.skip(f"{advice} The browser tests did not run.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=STAY_OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def book():
    """The folder of the built book, which must come from the present sources."""
    folder = ROOT / "_build" / "html"
    if not _fresh_build.is_fresh(folder, ROOT):
        pytest.fail(
            "The book is missing or older than its sources: run `make book`.", pytrace=False
        )
    return folder
