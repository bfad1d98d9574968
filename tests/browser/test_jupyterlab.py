"""The landing page in a real JupyterLab, which listens on loopback and contacts nothing."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from page_checks import DESKTOP, PATIENCE, changes_pictures
from playwright.sync_api import expect

LANDING = Path(__file__).parents[2] / "chapters" / "index.ipynb"
THE_END = "Every cell has run."
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ServerApp.ip=127.0.0.1",
    "--ServerApp.port=0",
    "--ServerApp.terminals_enabled=False",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "extensionmanager-extension/plugin": {"enabled": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # Draw the cells off screen too.
}
FOLDERS = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
FOLDERS += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def lab(tmp_path):
    """The address and token of a server for `tmp_path`, with none of the user's settings."""
    folders = {name: tmp_path / name.lower() for name in FOLDERS}
    for name, settings in SETTINGS.items():
        file = folders["JUPYTERLAB_SETTINGS_DIR"] / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(settings))
    token, log = secrets.token_hex(), tmp_path / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *OPTIONS],
            cwd=tmp_path,
            env=os.environ | folders | {"JUPYTER_TOKEN": token},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (address := re.search(r"http://127\.0\.0\.1:[1-9]\d*(?=/)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield address[0], token
    finally:
        server.terminate()
        server.wait(PATIENCE)


def copy_with_an_end(notebook, folder):
    copy = nbformat.read(notebook, as_version=4)
    copy.cells.append(nbformat.v4.new_code_cell(f"print({THE_END!r})"))
    nbformat.write(copy, folder / notebook.name)


def open_and_run(page, address, token, notebook):
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(f"{address}/lab/tree/{notebook}?token={token}")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    end = page.locator(".jp-OutputArea-output", has_text=THE_END)
    error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(end.or_(error).first).to_be_attached()
    assert error.all_text_contents() == []


def test_a_slider_redraws_the_picture(browser, lab, tmp_path):
    address, token = lab
    copy_with_an_end(LANDING, tmp_path)
    external = []
    with browser.new_page(viewport=DESKTOP) as page:
        page.route(
            lambda url: not url.startswith(f"{address}/"),
            lambda route: (external.append(route.request.url), route.abort()),
        )
        open_and_run(page, address, token, LANDING.name)
        # These classes belong to ipywidgets, so the copy made for the static page cannot pass.
        widget = page.locator(".kinkbook-explorer.jupyter-widgets").first
        slider = widget.locator(".widget-slider [role=slider]").first
        expect(widget.locator(".kinkbook-picture").first).to_be_visible()
        assert changes_pictures(slider, widget.locator(".kinkbook-picture"), seconds=PATIENCE)
        assert page.locator(".jp-Notebook .katex-error, .jp-Notebook mjx-merror").count() == 0
    assert external == []
