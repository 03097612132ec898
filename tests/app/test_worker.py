"""How the worker takes an instance through calls, errors, loops and messages."""

from decimal import Decimal

from harness import as_role

CLERK = as_role("clerk")


def status_of(orders, item, **fields):
    assert orders.post(f"/orders/{item}", item=item, **fields).status == 200
    orders.settle()
    return orders.get(f"/orders/{item}").json["status"]


def test_an_order_goes_round_a_loop_and_then_starts_another_process(orders, peer):
    orders.start("--trust-proxy")
    assert status_of(orders, "nut", count=3) == "placed"
    for answer in ("again", "again", "yes"):
        assert orders.post("/orders/nut/answer", CLERK, answer=answer).status == 200
        counts = orders.settle()
    assert counts == {"finished": 2}
    assert [(each.path, each.body) for each in peer.requests] == [("/stock/nut", {"item": "nut", "count": 3})] * 3
    assert len({each.headers["idempotency-key"] for each in peer.requests}) == 3
    assert orders.get("/orders/nut").json["price"] == Decimal("0.3")
    assert orders.get("/parcels", CLERK).json == [{"id": "nut", "item": "nut"}]
    ((name, order),) = orders.events("/orders/nut/events")
    assert (name, order["status"]) == ("done", "accepted")


def test_a_declared_error_takes_its_boundary(orders, peer):
    orders.start()
    peer.answer(409)
    assert status_of(orders, "unknown") == "declined"
    assert status_of(orders, "nut") == "declined"
    assert orders.settle() == {"finished": 2}


def test_any_other_failure_takes_the_error_exit_and_closes_the_stream(orders, peer):
    orders.start()
    peer.answer(500)
    for item, cause in [("uncaught", "uncaught"), ("crash", "the price list is torn"), ("nut", "gave 500")]:
        assert status_of(orders, item) == "broken"
        assert cause in orders.log
    assert orders.settle() == {"failed": 3}
    assert list(orders.events("/orders/crash/events")) == [("failed", {})]


def test_contracts_hold_both_ways(orders, peer):
    orders.start()
    assert status_of(orders, "nut", count=1001) == "broken"
    assert "the request is invalid" in orders.log
    assert status_of(orders, "negative") == "broken"
    assert "the reply is invalid" in orders.log
    assert "price" not in orders.get("/orders/negative").json
    assert peer.requests == []


def test_the_lifecycle_stops_a_task_in_the_wrong_state(orders):
    orders.edit("selling.bpmn", 'sourceRef="decline" targetRef="end"', 'sourceRef="decline" targetRef="accept"')
    orders.start()
    assert status_of(orders, "unknown") == "declined"
    assert orders.settle() == {"failed": 1}
    assert "Order is `declined`, and must be `placed`" in orders.log


def test_a_policy_on_an_invoked_operation_judges_who_started_the_instance(orders, peer):
    orders.edit("orders.trig", ":parcels_op seam:governedBy", ":reserve_op seam:governedBy")
    orders.edit("orders.trig", "odrl:target :parcels_op", "odrl:target :reserve_op")
    orders.generate()
    orders.start("--trust-proxy")
    assert status_of(orders, "nut") == "broken"
    assert status_of(orders, "bolt", headers=CLERK) == "placed"
    assert [each.path for each in peer.requests] == ["/stock/bolt"]


def test_extensions_add_routes_and_replace_the_evaluator(orders):
    (orders.folder / "extensions.py").write_text(
        "def extend(router, runtime):\n"
        "    runtime.guard.evaluator = lambda identity, policy, target: identity.user == 'owner' or 'maybe'\n"
        "    @router.get('/count')\n"
        "    async def count():\n"
        "        return len(runtime.entities('https://example.org/orders/Note'))\n"
    )
    orders.start("--trust-proxy")
    orders.post("/notes", text="Sweep up")
    assert orders.get("/count").json == 1
    assert orders.get("/parcels", {"X-Forwarded-User": "owner"}).status == 200
    assert orders.get("/parcels", CLERK).status == 403
