"""What the host answers to good and bad requests."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from harness import App, as_role
from peer import Peer

CLERK = as_role("packer, clerk")
HTML = {"Accept": "*/*"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """One app for the tests that only send requests. Each has keys of its own."""
    with Peer() as peer, App("orders", tmp_path_factory.mktemp("shop"), peer) as app:
        yield app.start("--trust-proxy")


def place(shop, key, **fields):
    assert shop.post(f"/orders/{key}", **{"item": "nut"} | fields).status == 200
    shop.settle()


def test_fields_take_their_datatypes_and_defaults(shop):
    place(shop, "typed", count="", due="2030-01-31", gift="true")
    typed = {"count": 1, "due": "2030-01-31", "gift": True, "price": Decimal("0.10")}
    assert shop.get("/orders/typed").json == {"id": "typed", "item": "nut", "status": "placed"} | typed
    assert "0.10" in shop.get("/orders/typed").text


def test_bad_data_gives_422_for_each_field_and_starts_nothing(shop):
    before = shop.settle()
    reply = shop.post("/orders/bad", item="N4", count="0", due="2030-02-30", gift="maybe", colour="red")
    expected = {"colour": "closed", "count": "minInclusive", "due": "datatype", "gift": "datatype", "item": "pattern"}
    assert reply.violations == list(expected.items())
    assert reply.headers["content-type"] == "application/problem+json"
    assert shop.post("/orders/bad").violations == [("item", "minCount")]
    assert shop.get("/orders/bad").status == 404
    assert shop.settle() == before


@pytest.mark.parametrize("count", ["NaN", "1.5", "1e999999999", "1_0", "٣", True, [1], {"typename": "x"}])
def test_what_is_no_whole_number_is_refused(shop, count):
    reply = shop.send("POST", "/orders/odd", json.dumps({"item": "nut", "count": count}), JSON)
    assert reply.violations == [("count", "datatype")]


def test_a_name_from_the_proxy_is_utf_8(shop):
    name = "zoë".encode().decode("latin-1")
    assert "zoë" in shop.get("/shop", as_role("clerk", name) | {"Accept": "text/html"}).text


def test_a_client_sets_only_the_fields_of_the_form(shop):
    reply = shop.post("/orders/own", item="nut", id="other", status="accepted", price="0")
    assert reply.violations == [("id", "readOnly"), ("price", "readOnly"), ("status", "readOnly")]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("{", JSON, 400),
        ("[]", JSON, 400),
        ('{"count": NaN}', JSON, 400),
        pytest.param("[" * 100_000, JSON, 400, id="deep"),
        ('{"item": "\\ud800"}', JSON, 422),
        ('{"\\ud800": 1}', JSON, 422),
        ("item=%ff", {"Content-Type": "application/x-www-form-urlencoded"}, 400),
        ("item=nut&item=bolt", {"Content-Type": "application/x-www-form-urlencoded"}, 422),
        ("item=nut", {"Content-Type": "text/plain"}, 415),
        ("", JSON | {"Content-Length": "2000000"}, 413),
    ],
)
def test_a_body_that_cannot_be_read_is_refused(shop, body, headers, status):
    reply = shop.send("POST", "/orders/unread", body, headers)
    assert (reply.status, reply.json["status"]) == (status, status)


def test_a_task_needs_an_identity_and_its_role(shop):
    place(shop, "guarded")
    assert shop.post("/orders/guarded/answer", answer="yes").status == 401
    assert shop.post("/orders/guarded/answer", as_role("packer"), answer="yes").status == 403
    assert shop.post("/orders/guarded/answer", {"X-Forwarded-User": "clerk"}, answer="yes").status == 403
    assert shop.post("/orders/guarded/answer", CLERK, answer="no").violations == [("answer", "in")]
    assert shop.get("/orders/guarded").json["status"] == "placed"
    assert shop.post("/orders/guarded/answer", CLERK, answer="yes").json["status"] == "accepted"


def test_a_governed_read_needs_them_too(shop):
    assert [shop.get("/parcels", who).status for who in (None, as_role("packer"), CLERK)] == [401, 403, 200]


def test_the_inbox_has_what_the_identity_may_complete(shop):
    place(shop, "listed")
    (task,) = [task for task in shop.get("/tasks", CLERK).json if task["key"] == "listed"]
    assert (task["task"], task["url"], task["reads"]["Order"]["item"]) == ("confirm", "/orders/listed/answer", "nut")
    assert shop.get("/tasks", as_role("packer")).json == []
    assert shop.get("/tasks").status == 401


def test_only_one_of_many_completions_counts(shop):
    place(shop, "raced")
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: shop.post("/orders/raced/answer", CLERK, answer="yes").status, range(8))
    assert sorted(statuses) == [200] + [409] * 7
    assert shop.post("/orders/absent/answer", CLERK, answer="yes").status == 409


@pytest.mark.parametrize("key", ["%2E", "%2E%2E"])
def test_a_key_that_a_browser_would_drop_from_an_address_is_refused(shop, key):
    assert shop.post(f"/orders/{key}", item="nut").violations == [("order", "pattern")]


def test_a_key_names_one_instance(shop):
    place(shop, "first")
    place(shop, "a%20b%3F")
    assert shop.post("/orders/first", item="bolt").status == 409
    assert shop.post("/orders/a%20b%3F/answer", CLERK, answer="yes").json["id"] == "a b?"
    assert shop.post("/orders/a%20b%3F", item="bolt").status == 409
    assert shop.get("/orders/first").json["status"] == "placed"


def test_a_guarded_component_shows_only_in_its_states(shop):
    place(shop, "hidden", item="washer")
    assert "washer" not in shop.get("/receipts/hidden", HTML).text
    assert shop.get("/receipts/hidden").status == 404
    shop.post("/orders/hidden/answer", CLERK, answer="yes")
    assert "washer" in shop.get("/receipts/hidden", HTML).text


def test_a_form_with_no_process_stores_its_entity(shop):
    note = shop.post("/notes", text="Sweep up").json
    assert shop.get(f"/notes/{note['id']}").json == {"id": note["id"], "text": "Sweep up"}
    assert shop.post("/notes").violations == [("text", "minCount")]


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}],
)
def test_another_site_cannot_post(shop, headers):
    assert shop.post("/notes", headers, text="Forged").status == 403
    assert "Forged" not in [note["text"] for note in shop.get("/notes").json]


def test_the_app_answers_only_to_its_own_names(shop):
    assert [shop.get("/notes", {"Host": name}).status for name in ("example.org", "localhost:80")] == [421, 200]


def test_a_submit_that_comes_twice_counts_once(shop):
    replies = [shop.post("/notes", {"Idempotency-Key": key}, text="Twice").json for key in "aab"]
    assert replies[0] == replies[1] != replies[2]
    assert [shop.post("/orders/twice", {"Idempotency-Key": key}, item="nut").status for key in "aab"] == [200, 200, 409]


def test_blanks_are_no_value(shop):
    assert shop.post("/notes", text=" \t\n").violations == [("text", "minCount")]


def test_a_list_has_pages(orders):
    orders.start()
    for number in range(205):
        orders.post("/notes", text=f"Note {number}")
    first = orders.get("/notes")
    assert (len(first.json), first.headers["link"]) == (200, '</notes?page=2>; rel="next"')
    last = orders.get("/notes?page=2")
    assert ([note["text"] for note in last.json], last.headers["link"]) == ([f"Note {n}" for n in range(5)], None)
    assert orders.get("/notes?page=0").status == 400


def test_identity_headers_count_only_behind_a_proxy(orders):
    orders.start()
    assert orders.get("/parcels", CLERK).status == 401
    orders.stop()
    orders.start("--user", "bo", "--role", "packer")
    assert orders.get("/parcels", CLERK).status == 403
