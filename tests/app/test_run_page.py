"""The page of `ultra show --format html`, in headless Chromium."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect

from harness import ULTRA
from pages import MARKUP, photograph


def test_rows_can_be_searched_and_sorted_and_stay_text(page, peer, tmp_path):
    def script(request):
        number = int(re.search(r"ticket (\d+)", request.prompt)[1])
        return [400] if number == 7 else [json.dumps({"label": MARKUP if number == 3 else "ab"[number % 2]})]

    peer.script = script
    phase = {"id": "label", "kind": "fanout", "over": "{args.rows}", "step": {"prompt": "{item}"}}
    (tmp_path / "spec.json").write_text(json.dumps({"phases": [phase]}))
    (tmp_path / "rows.csv").write_text("id,text\n" + "".join(f"{it},ticket {it}\n" for it in range(250)))
    words = [
        "run",
        "spec.json",
        "--arg",
        "rows=@rows.csv",
        "--model",
        "compat/m",
        "--base-url",
        peer.url,
        "-o",
        "a.html",
    ]
    environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
    assert subprocess.run([ULTRA, *words], cwd=tmp_path, env=environment, check=False).returncode == 3

    page.route("**/run", lambda route: route.fulfill(path=tmp_path / "a.html"))
    page.goto(f"{peer.url}/run")
    rows, counter = page.locator(".rows tbody tr"), page.get_by_role("status")
    expect(counter).to_have_text("1 to 100 of 250")
    expect(rows.nth(3)).to_contain_text(MARKUP)
    expect(page.locator(".cause")).to_contain_text("1 step: session")
    expect(page.locator("#left-out")).to_contain_text("The transcripts of 50 steps")
    photograph(page, "run")

    for _ in range(2):
        page.get_by_role("button", name="id").first.click()
    expect(rows.first).to_contain_text("ticket 249")
    page.get_by_role("searchbox").fill("dropped")
    expect(counter).to_have_text("1 to 1 of 1")
    rows.first.get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("ticket 7")
