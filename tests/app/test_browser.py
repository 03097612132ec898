"""The pages in headless Chromium."""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from pages import MARKUP, photograph, say
from peer import LABELS, Peer
from sketches import flows, tasks


def test_a_chat_reply_streams_and_stays(page, chat, peer):
    peer.answer('{"reply": "A process has loops, ', Peer.HOLD, 'people and long waits."}')
    page.goto(chat.start().url)
    photograph(page, "chat-empty")
    say(page, "What sets a process apart from a workflow?")
    expect(page.locator(".reply.live")).to_have_text("A process has loops,")
    photograph(page, "chat-streaming")
    page.reload()
    expect(page.locator(".reply.live")).to_have_text("A process has loops,")
    peer.release()
    expect(page.locator(".reply:not(.live)")).to_have_text("A process has loops, people and long waits.")
    peer.answer('{"reply": "That is one word, many times."}')
    say(page, "long " * 900)
    expect(page.locator(".provider")).to_have_text(["default", "long-context"])
    expect(page.locator(".reply:not(.live)")).to_have_count(2)
    expect(page.get_by_role("textbox")).to_be_empty()
    photograph(page, "chat-answered")
    page.set_viewport_size({"width": 360, "height": 400})
    expect(page.locator(".reply").last).to_be_in_viewport()


def test_markup_in_a_message_or_a_reply_stays_text(page, chat, peer):
    peer.answer('{"reply": "' + MARKUP.replace('"', '\\"'), Peer.HOLD, '"}')
    page.goto(chat.start().url)
    say(page, MARKUP)
    expect(page.locator(".message, .reply.live")).to_have_text([MARKUP, MARKUP])
    peer.release()
    expect(page.locator(".message, .reply:not(.live)")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("main img, main b")).to_have_count(0)


def test_a_ticket_is_labelled_routed_and_approved(page, triage, peer):
    peer.answer(Peer.HOLD, LABELS)
    page.goto(triage.start("--user", "ada", "--role", "lead").url)
    page.get_by_label("Subject").fill("Export crashes")
    page.get_by_role("button", name="Open ticket").click()
    expect(page.get_by_role("alert")).to_have_text("This is required.")
    photograph(page, "triage-invalid")
    page.get_by_label("Details").fill("Since this morning the app closes when I export a report. I can't work.")
    page.get_by_role("button", name="Open ticket").click()
    expect(page.locator(".live")).to_have_text("Label the ticket: started")
    expect(page.get_by_role("alert")).to_have_count(0)
    peer.release()
    expect(page.locator(".state")).to_have_text("in review")
    expect(page.locator("article")).to_contain_text("on call")
    photograph(page, "triage-tickets")

    page.get_by_role("link", name="Inbox").click()
    page.get_by_label("Verdict").select_option("approve")
    page.get_by_label("Note").fill("Page the engineer")
    photograph(page, "triage-inbox")
    page.get_by_role("button", name="Submit review").click()
    expect(page.locator(".state")).to_have_text("approved")
    expect(page.locator("article")).to_contain_text("Page the engineer")
    photograph(page, "triage-approved")
    page.reload()
    expect(page.get_by_text("Nothing is waiting for you.")).to_be_visible()


def test_a_number_is_read_in_the_browsers_language_or_refused(browser, sketch):
    app = sketch(
        ":Case sh:property [ sh:path :amount ; sh:datatype xsd:decimal ] . step:a seam:writes :Case .",
        main='<startEvent id="start"/>' + tasks("a", "task") + flows("start a"),
    ).start("--user", "ada")
    for locale, typed in [("en-US", "12,50"), ("en-US", "1.250"), ("de-DE", "1.250,5"), ("de-DE", "0.125")]:
        with browser.new_context(locale=locale) as context:
            page = context.new_page()
            page.goto(app.url)
            page.get_by_label("Amount").press_sequentially(typed)
            page.get_by_role("button").click()
            expect(page.locator("[role=alert], .sent")).to_contain_text("1250.50" if typed == "12,50" else "Sent")
    app.settle()
    assert [str(case["amount"]) for case in app.get("/cases").json] == ["1.250", "1250.5", "0.125"]


def test_a_message_that_is_a_sentence_shows_as_it_is(page, triage):
    triage.edit("triage.trig", "sh:maxLength 4000", 'sh:message "Say what happened."')
    triage.generate()
    page.goto(triage.start().url)
    page.get_by_label("Subject").fill("Export crashes")
    page.get_by_role("button", name="Open ticket").click()
    expect(page.get_by_role("alert")).to_have_text("Say what happened.")


def test_a_reply_in_json_never_becomes_markup(page, triage):
    fragment = "seam:mediaKind seam:UIFragment ; seam:rendersComponent :ticket_details .\n\n  :review_late_op"
    triage.edit("triage.trig", fragment, "seam:mediaKind seam:Data .\n\n  :review_late_op")
    triage.generate()
    triage.start("--user", "ada", "--role", "lead").post("/tickets/t", subject=MARKUP, details=MARKUP)
    triage.settle()
    page.goto(f"{triage.url}/tasks")
    expect(page.locator(".task h3")).to_have_text(MARKUP)
    page.get_by_label("Verdict").select_option("reject")
    page.get_by_role("button").click()
    expect(page.locator(".task *")).to_have_text(["Done. verdict: reject"])
    assert triage.get("/tickets/t").json["status"] == "rejected"


def test_links_fill_a_view_or_open_a_page(page, orders):
    page.goto(orders.start("--user", "ada", "--role", "clerk").url)
    expect(page.locator("header strong")).to_have_text("Nuts & {{ bolts }}")
    page.get_by_label("Item").fill("washer")
    page.get_by_role("button", name="Order").click()
    expect(page.locator("#orders article:not([data-busy])")).to_contain_text("0.10")
    orders.post(orders.get("/tasks").json[0]["url"], answer="yes")
    page.get_by_role("link", name="Receipt").click()
    expect(page.locator("#accepted_order .state")).to_have_text("accepted")
    photograph(page, "orders")

    page.get_by_role("link", name="Notes").click()
    for count, text in enumerate(["First", "Second"], 1):
        page.get_by_label("Text").fill(text)
        page.get_by_role("button", name="Pin").click()
        expect(page.locator("article")).to_have_count(count)
    page.reload()
    expect(page.locator("article h3")).to_have_text(["Second", "First"])
    page.get_by_role("link", name="Open").last.click()
    expect(page.locator("#one_note h3")).to_have_text("First")


def test_a_form_on_another_site_cannot_post(page, orders):
    form = f'<form method="post" action="{orders.start().url}/notes"><button name="text" value="Forged">Go</button>'

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{form}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        with page.expect_response(f"{orders.url}/notes") as posted:
            page.get_by_role("button").click()
        site.shutdown()
    assert posted.value.status == 403
    assert orders.get("/notes").json == []


SEAMS_STYLE = """
:Topic a sh:NodeShape ; sh:property [ sh:path :id ] ; seam:detailedBy :data .
:routing seam:detailedBy :data .
:chat seam:deployedTo :rack .
step:save_message seam:invokes :send_message_op ; seam:writes :Topic .
:feed a ifml:DataFlow ; ifml:source :conversations ; ifml:target :turns ;
  ifml:binds [ ifml:sourceParameter :conversation_key ; ifml:targetParameter :conversation_key ] .
:turns seam:visibleWhen :sent , :answered .
:submit seam:governedBy :members . :send_message_op seam:governedBy :members .
:anyone a odrl:PartyCollection .
:members a odrl:Policy ;
  odrl:permission [ odrl:target :send_message_op ; odrl:action odrl:use ; odrl:assignee :anyone ] .
"""


def test_a_chat_in_the_style_of_semantic_seams_shows_its_answers(page, chat, peer):
    """The key is the id of another shape, a link leads to the thread, and some facts are only for readers."""
    graph = (chat.folder / "chat.trig").read_text().replace("hydra:property :conversation", "hydra:property :id")
    graph = re.sub(r"      \[ sh:path :(id|conversation) .*\n| ultra:(private|firstOfEachKey) true ;", "", graph)
    graph = graph.replace(":conversations seam:reads :Turn", ":conversations seam:reads :Topic")
    graph = re.sub(":Turn( ; .* :conversations \\.)", r":Topic\1", graph).replace("target :chat_page", "target :turns")
    (chat.folder / "chat.trig").write_text(f"@prefix odrl: <http://www.w3.org/ns/odrl/2/> .\n{graph}{SEAMS_STYLE}")
    chat.edit("chat.bpmn", "provider = ", "provider == ")
    chat.edit("routing.dmn", 'name="provider"', 'label="provider"')
    shutil.rmtree(chat.folder / "templates")
    chat.generate()
    peer.answer('{"reply": "Gladly"}')
    chat.start("--user", "ada").post("/conversations/old/messages", message="First")
    page.goto(chat.url)
    page.get_by_role("link", name="Open").click()
    expect(page.locator("#turns")).to_contain_text("Gladly")
    say(page, "Second")
    expect(page.locator("#turns .state")).to_have_text(["answered", "answered"])
