"""The built book, opened from file:// as a reader without a network would open it."""

import re
from pathlib import Path

import page_checks
import pytest
from page_checks import DESKTOP, PATIENCE, PHONE, visit
from playwright.sync_api import expect
from sphinx_external_toc.parsing import parse_toc_yaml

CHAPTERS = list(parse_toc_yaml(Path(__file__).parents[2] / "_toc.yml"))
LANDING = "chapters/index.html"
both_screens = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
expect.set_options(timeout=PATIENCE * 1000)


@pytest.mark.parametrize("name", [*CHAPTERS, "genindex", "search"])
def test_page_has_no_faults(browser, book, name):
    faults = page_checks.audit(browser, book / f"{name}.html")
    assert not faults, "\n".join(f"{check}: {each}" for check in faults for each in faults[check])


def test_the_front_door_leads_to_an_explorer(browser, book):
    with browser.new_page() as page:
        page.goto((book / "index.html").as_uri())
        expect(page).to_have_url((book / LANDING).as_uri())
        expect(page.locator(".kinkbook-explorer .kinkbook-picture").first).to_be_visible()


@both_screens
def test_the_menu_lists_every_page_and_leads_there(browser, book, viewport):
    with visit(browser, book / LANDING, viewport) as opened:
        menu = opened.page.locator("nav.bd-links")
        if viewport == PHONE:
            expect(menu).not_to_be_in_viewport()
            opened.page.locator("button.primary-toggle:visible").click()
        expect(menu).to_be_in_viewport()
        listed = {url.rstrip("#") for url in opened.each("nav.bd-links a", "e.href")}
        assert listed == {(book / f"{name}.html").as_uri() for name in CHAPTERS}
        menu.get_by_role("link", name="Errata").click()
        expect(opened.page).to_have_url((book / "chapters/errata.html").as_uri())


@both_screens
def test_search_finds_a_word_and_leads_there(browser, book, viewport):
    with visit(browser, book / LANDING, viewport) as opened:
        page = opened.page
        page.locator("button.search-button__button:visible").last.click()
        page.locator("input[type=search]:visible").fill("Hoeffding")
        page.keyboard.press("Enter")
        page.locator("#search-results a[href*='a-stochastic-proofs.html']").first.click()
        expect(page).to_have_url(re.compile("a-stochastic-proofs.html"))
        expect(page.locator("article")).to_contain_text("Hoeffding")
        assert (opened.external, opened.errors) == ([], [])


@pytest.mark.parametrize(("characters", "fits"), [(100, True), (130, False)])
def test_a_line_as_long_as_ruff_allows_fits_a_desktop(browser, book, characters, fits):
    with visit(browser, book / "chapters/04-matrices.html") as opened:
        blocks = opened.each(".cell_input pre", f"e.textContent = 'x'.repeat({characters})")
        assert blocks
        assert len(page_checks.clipped_code(opened)) == (0 if fits else len(blocks))
