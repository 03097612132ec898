"""Anthropic's Message Batches API."""

from datetime import UTC, datetime

from . import messages
from .batches import Batch, Batches
from .bill import Answer
from .prompt import Refusal
from .web import Request, Response, as_json, as_lines

ROOT = "/v1/messages/batches"
DAY = 86_400


def timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


class Api:
    def __init__(self, batches: Batches, url: str) -> None:
        self.batches, self.url = batches, url
        self.routes = {
            f"POST {ROOT}": self.create,
            f"GET {ROOT}": self.list_batches,
            rf"GET {ROOT}/(\w+)": lambda _, batch_id: as_json(self.describe(batches.poll(batch_id))),
            rf"POST {ROOT}/(\w+)/cancel": lambda _, batch_id: as_json(self.describe(batches.cancel(batch_id))),
            rf"GET {ROOT}/(\w+)/results": self.results,
        }

    def create(self, request: Request) -> Response:
        rows = [(row["custom_id"], row["params"]) for row in request.json()["requests"]]
        return as_json(self.describe(self.batches.create(rows, {})))

    def list_batches(self, request: Request) -> Response:
        page, has_more = self.batches.page(request.query.get("after_id"), int(request.query.get("limit", 20)), 1000)
        ends = {"first_id": page[0].id if page else None, "last_id": page[-1].id if page else None}
        return as_json({"data": [self.describe(batch) for batch in page], "has_more": has_more, **ends})

    def describe(self, batch: Batch) -> dict:
        left = len(batch.rows) - len(batch.outcomes)
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": {"running": "in_progress", "cancelling": "canceling"}.get(batch.state, "ended"),
            "request_counts": {
                "processing": 0 if batch.has_ended else left,
                "succeeded": batch.count(Answer),
                "errored": batch.count(Refusal),
                "canceled": left if batch.state == "cancelled" else 0,
                "expired": left if batch.state == "expired" else 0,
            },
            "created_at": timestamp(batch.created_at),
            "expires_at": timestamp(batch.created_at + DAY),
            "ended_at": timestamp(batch.created_at) if batch.has_ended else None,
            "cancel_initiated_at": timestamp(batch.created_at) if batch.state.startswith("cancel") else None,
            "results_url": f"{self.url}{ROOT}/{batch.id}/results" if batch.has_ended else None,
        }

    def results(self, _: Request, batch_id: str) -> Response:
        """They come in any order, which here is the reverse."""
        batch = self.batches.find(batch_id)
        if not batch.has_ended:
            raise Refusal(400, "The batch has no results yet.")
        lines = as_lines({"custom_id": it, "result": result(batch, it)} for it in reversed(batch.rows))
        return Response(lines, "application/x-jsonl", midway=lambda: self.batches.pass_point("results"))


def result(batch: Batch, custom_id: str) -> dict:
    match batch.outcomes.get(custom_id):
        case Answer() as answer:
            return {"type": "succeeded", "message": messages.whole(answer)}
        case Refusal() as refusal:
            return {"type": "errored", "error": messages.error(refusal)[1]}
    return {"type": "expired" if batch.state == "expired" else "canceled"}
