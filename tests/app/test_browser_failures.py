"""The pages when a model fails or hangs, when people click twice, and when there is much to show."""

import json

from playwright.sync_api import expect

from harness import OPERATOR, until
from pages import SIZES, photograph, say
from peer import LABELS, Peer
from sketches import flows, tasks, timer


def open_ticket(page, subject="Export crashes"):
    page.get_by_label("Subject").fill(subject)
    page.get_by_label("Details").fill("The app closes when I export.")
    page.get_by_role("button", name="Open ticket").click()


def test_a_failed_ticket_says_so_and_an_operator_retries_it(page, triage, peer):
    peer.answer(400)
    page.goto(triage.start(*OPERATOR).url)
    open_ticket(page)
    expect(page.locator("article")).to_contain_text("This failed at “Label the ticket”. The model")
    photograph(page, "triage-failed")

    desk = page.context.new_page()
    desk.goto(triage.url)
    desk.get_by_role("link", name="Instances").click()
    desk.get_by_role("link", name="failed 1").click()
    photograph(desk, "operator-list")
    desk.get_by_role("link", name="Triage a ticket 1").click()
    expect(desk.locator("svg .failed")).to_have_attribute("data-element", "label_ticket")
    expect(desk.locator(".failure")).to_contain_text("scripted failure")
    photograph(desk, "operator-failed")
    peer.answer(LABELS)
    desk.get_by_role("button", name="Retry").click()
    expect(desk.locator("svg .active")).to_have_attribute("data-element", "review_ticket")
    expect(desk.locator("svg .armed")).to_have_attribute("data-element", "overdue")
    expect(page.locator("article")).to_contain_text("Waiting at “Approve the queue”.")
    photograph(desk, "operator-waiting")

    desk.on("dialog", lambda dialog: dialog.accept())
    desk.get_by_role("button", name="Cancel").click()
    expect(page.locator("article")).to_contain_text("This was cancelled.")


def test_a_ticket_that_no_lead_answers_goes_to_a_manager(page, triage, peer):
    triage.edit("triage.bpmn", "PT1H", "PT4S")
    page.goto(triage.start(*OPERATOR).url + "/tasks")
    triage.post("/tickets/t", subject="Crash", details="It crashes")
    page.get_by_label("Note").fill("Half a thought")
    expect(page.locator(".task h2")).to_have_text(["Approve the queue", "Approve an overdue ticket"])
    expect(page.locator(".task").first).to_contain_text("no longer waiting")
    expect(page.get_by_label("Note").first).to_have_value("Half a thought")
    expect(page.locator(".state").last).to_have_text("escalated")
    photograph(page, "triage-escalated")
    page.get_by_label("Verdict").last.select_option("reject")
    page.get_by_role("button", name="Submit review").last.click()
    expect(page.locator(".state").last).to_have_text("rejected")


def test_a_refusal_is_a_page_that_names_the_role(page, orders):
    orders.start("--user", "bo")
    for path, text in [
        ("/ultra/instances", "This needs the role “operator”."),
        ("/parcels", "This needs the role “clerk”."),
        ("/tasks", "The tasks here need the role “clerk”."),
        ("/nowhere", "There is nothing at this address."),
        ("/orders/o/events", "for programs"),
        ("/healthz", "modelHash"),
        ("/notes", ""),
    ]:
        assert page.goto(orders.url + path).headers["content-type"].startswith("text/html")
        expect(page.locator("main")).to_contain_text(text)
    page.goto(f"{orders.url}/parcels")
    photograph(page, "refusal")


def test_a_submit_is_neither_doubled_nor_blank_nor_lost(page, sketch):
    app = sketch(main='<startEvent id="start"/>' + tasks("ask") + flows("start ask")).start()
    page.goto(app.url)
    submit = page.get_by_role("button", name="Submit")
    page.get_by_label("Title").fill("  ")
    submit.click()
    expect(page.get_by_role("alert")).to_have_text("Fill in at least one field.")
    page.get_by_label("Title").fill("Twice")
    page.get_by_label("Due").fill("2030-01-31T09:30")
    submit.dblclick(delay=40)
    expect(page.locator("article")).to_contain_text("2030-01-31T09:30:00+05:30")
    expect(page.get_by_role("alert")).to_have_count(0)

    # The app gets this one, and its answer never arrives.
    page.route("**/cases/*", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Title").fill("Unanswered")
    submit.click()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    submit.click()
    expect(page.get_by_label("Title")).to_be_empty()
    # No task has written them yet.
    page.reload()
    expect(page.locator("article")).to_contain_text(["Unanswered", "Twice"])
    assert app.settle() == {"waiting": 2}
    assert app.get("/cases").json == []


def test_a_long_list_has_pages_and_follows_the_app_through_a_restart(page, orders):
    orders.start()
    for number in range(52):
        orders.post("/notes", text=f"Note {number}")
    page.goto(f"{orders.url}/board")
    expect(page.locator(".pager")).to_contain_text("1 to 50 of 52")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("article h3")).to_have_text(["Note 1", "Note 0"])
    orders.stop()
    expect(page.locator("#offline")).to_be_visible()
    photograph(page, "paged")
    orders.start().post("/notes", text="Note 52")
    expect(page.locator(".pager")).to_contain_text("51 to 53 of 53")
    expect(page.locator("#offline")).to_be_hidden()


def test_a_chat_that_fails_or_hangs_has_a_way_on(page, chat, peer):
    peer.answer(400)
    page.clock.install()
    page.goto(chat.start().url)
    say(page, "Hi")
    expect(page.locator(".turn .error")).to_contain_text("No reply came. The model")
    photograph(page, "chat-failed")
    peer.answer(Peer.HOLD, '{"reply": "Late"}')
    page.get_by_role("button", name="Send again").click()
    expect(page.locator(".reply.live")).to_be_visible()
    until(lambda: len(peer.requests) == 2)
    page.clock.fast_forward(16_000)
    expect(page.get_by_text("This is taking longer than usual.")).to_be_visible()
    photograph(page, "chat-hanging")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".turn .error").last).to_contain_text("This was stopped.")
    peer.answer('{"reply": "Hello"}')
    page.get_by_role("button", name="Send again").click()
    expect(page.locator(".reply")).to_have_text("Hello")


def test_many_tabs_stream_at_once_and_each_browser_has_its_own_conversations(page, browser, chat, peer):
    peer.answer('{"reply": "So far', Peer.HOLD, ' and no more"}')
    chat.start()
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for number, tab in enumerate(tabs):
        tab.goto(chat.url)
        say(tab, f"Question {number}")
    for tab in tabs:
        expect(tab.locator(".reply.live")).to_have_text("So far")
    peer.release()
    expect(page.locator("#conversations a")).to_have_text([f"Question {number}" for number in range(8)][::-1])
    page.get_by_role("link", name="Question 3").click()
    expect(page.locator(".message, .reply")).to_have_text(["Question 3", "So far and no more"])
    photograph(page, "chat-conversations")
    with browser.new_context() as other:
        stranger = other.new_page()
        stranger.goto(page.url)
        say(stranger, "Whose is this?")
        expect(stranger.get_by_role("alert")).to_contain_text("someone else's")
        expect(stranger.locator("main")).not_to_contain_text("Question")


def test_a_diagram_with_no_layout_is_drawn_with_its_tokens(page, sketch):
    rounds = "<multiInstanceLoopCharacteristics><loopCardinality>3</loopCardinality></multiInstanceLoopCharacteristics>"
    app = sketch(
        main=f"""<startEvent id="start"/>{tasks("fork join", "parallelGateway")}{tasks("legal chase")}
        <endEvent id="end"/>
        <subProcess id="sub"><startEvent id="in"/><userTask id="vote">{rounds}</userTask>{flows("in vote")}</subProcess>
        <boundaryEvent id="nag" attachedToRef="legal" cancelActivity="false">{timer("Cycle", "R/P1D")}</boundaryEvent>
        <exclusiveGateway id="again" default="again-end"/>
        {flows("start top fork legal join again end", "fork sub join", "nag chase", 'again [legal = "no"] top')}
        <exclusiveGateway id="top"/>"""
    )
    app.start(*OPERATOR).post("/cases/c", title="Case")
    page.goto(f"{app.url}/ultra/instances/1")
    assert page.locator("svg .active").evaluate_all(
        "all => all.map(it => it.dataset.element + it.lastElementChild.textContent).sort()"
    ) == ["legal1", "sub1", "vote3"]
    photograph(page, "operator-layout")


def test_a_wide_plan_is_readable_on_a_phone(page, orders):
    def single(name, prompt):
        return {"id": name, "kind": "single", "step": {"prompt": prompt}}

    wide = [single(f"look{number}", "Look at {first.results}") for number in range(12)]
    last = single("last", " ".join(f"{{{phase['id']}.results}}" for phase in wide))
    (orders.scratch / "wide.json").write_text(json.dumps({"phases": [single("first", "Begin"), *wide, last]}))
    orders.must("plan", orders.scratch / "wide.json", "-o", orders.scratch / "plan.html")
    page.set_content((orders.scratch / "plan.html").read_text())
    assert page.locator("li").evaluate_all("stages => stages.map(it => it.querySelectorAll('a').length)") == [1, 12, 1]
    photograph(page, "plan")
    for viewport in SIZES.values():
        page.set_viewport_size(viewport)
        assert page.locator("svg text.name").first.bounding_box()["height"] > 10
