"""Retake demo.png with the shipped checkpoint: `python docs/images/take_screenshot.py VIDEO`.

It needs the dev extra, and chromium on PATH. docs/demo.md credits the footage in the picture.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from densecap_hf.demo.server import running
from densecap_hf.pipeline import load_pipeline

with running(load_pipeline()) as address, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.set_default_timeout(600_000)
    page.goto(address)
    page.set_input_files("#upload input[type=file]", sys.argv[1])
    events = page.locator(".dc-event")
    events.first.wait_for()
    events.nth(events.count() // 2).click()
    page.wait_for_timeout(1500)
    page.locator(".dc-player").evaluate("player => { player.pause(); player.controls = false; }")
    page.wait_for_timeout(500)
    page.add_style_tag(content="#results { padding: 16px; }")
    page.locator("#results").screenshot(path=Path(__file__).with_name("demo.png"))
