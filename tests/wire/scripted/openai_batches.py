"""OpenAI's Batch API, and the files that it reads and writes."""

import json
import re
import time

from . import responses
from .batches import Batch, Batches
from .bill import Answer
from .prompt import Refusal
from .web import Request, Response, as_json, as_lines

RESULT_FILE = re.compile(r"file-(output|errors)-(\w+)")


def form_of(request: Request) -> dict[str, tuple[str, bytes]]:
    """The file name and the content of each field of a multipart form."""
    if not (boundary := request.headers.get_boundary()):
        raise Refusal(400, "The body must be multipart/form-data.")
    form = {}
    for part in (b"\r\n" + request.body).split(f"\r\n--{boundary}".encode())[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        names = dict(re.findall(r'; (name|filename)="(.*?)"', head.decode()))
        form[names["name"]] = (names.get("filename", ""), content)
    return form


class Api:
    def __init__(self, batches: Batches, _url: str) -> None:
        self.batches = batches
        # The lines of each uploaded file.
        self.files: dict[str, list[dict]] = {}
        self.routes = {
            "POST /v1/files": self.upload,
            r"GET /v1/files/([\w-]+)/content": self.content,
            r"DELETE /v1/files/([\w-]+)": lambda _, it: as_json({"id": it, "object": "file", "deleted": True}),
            "POST /v1/batches": self.create,
            "GET /v1/batches": self.list_batches,
            r"GET /v1/batches/(\w+)": lambda _, batch_id: as_json(describe(batches.poll(batch_id))),
            r"POST /v1/batches/(\w+)/cancel": lambda _, batch_id: as_json(describe(batches.cancel(batch_id))),
        }

    def upload(self, request: Request) -> Response:
        form = form_of(request)
        name, content = form["file"]
        if form["purpose"][1] != b"batch" or not name.endswith(".jsonl"):
            raise Refusal(400, "The file must be a .jsonl, with the purpose `batch`.")
        with self.batches.lock:
            file_id = f"file-{len(self.files)}"
            self.files[file_id] = [json.loads(line) for line in content.splitlines()]
        fields = {"object": "file", "purpose": "batch", "status": "processed", "created_at": int(time.time())}
        return as_json({"id": file_id, "filename": name, "bytes": len(content), **fields})

    def create(self, request: Request) -> Response:
        fields = request.json()
        if not (lines := self.files.get(fields["input_file_id"])):
            raise Refusal(400, "The input file is missing or empty.")
        if {(line["method"], line["url"]) for line in lines} != {("POST", fields["endpoint"])}:
            raise Refusal(400, "Each line must be a POST to the batch's endpoint.")
        if fields["endpoint"] != responses.ROUTE or len({line["body"]["model"] for line in lines}) > 1:
            raise Refusal(400, f"A batch takes requests to {responses.ROUTE}, for one model.")
        return as_json(describe(self.batches.create([(line["custom_id"], line["body"]) for line in lines], fields)))

    def list_batches(self, request: Request) -> Response:
        page, has_more = self.batches.page(request.query.get("after"), int(request.query.get("limit", 20)), 100)
        ends = {"first_id": page[0].id if page else None, "last_id": page[-1].id if page else None}
        return as_json({"object": "list", "data": list(map(describe, page)), "has_more": has_more, **ends})

    def content(self, _: Request, file_id: str) -> Response:
        """Results come in any order, which here is the reverse."""
        if not (named := RESULT_FILE.fullmatch(file_id)):
            raise Refusal(404, f"There is no file {file_id}.")
        batch = self.batches.find(named[2])
        ids = [it for it in batch.rows if isinstance(batch.outcomes.get(it), Answer) == (named[1] == "output")]
        lines = as_lines({"id": f"batch_req_{it}", "custom_id": it, **result(batch, it)} for it in reversed(ids))
        return Response(lines, "application/octet-stream", midway=lambda: self.batches.pass_point("results"))


def describe(batch: Batch) -> dict:
    completed = batch.count(Answer)
    failed = len(batch.rows) - completed if batch.has_ended else 0
    return {
        "id": batch.id,
        "object": "batch",
        "endpoint": responses.ROUTE,
        "completion_window": "24h",
        "input_file_id": batch.fields.get("input_file_id", "file-foreign"),
        "metadata": batch.fields.get("metadata"),
        "created_at": int(batch.created_at),
        "status": "in_progress" if batch.state == "running" else batch.state,
        "request_counts": {"total": len(batch.rows), "completed": completed, "failed": failed},
        "output_file_id": f"file-output-{batch.id}" if completed else None,
        "error_file_id": f"file-errors-{batch.id}" if failed else None,
    }


def result(batch: Batch, custom_id: str) -> dict:
    match batch.outcomes.get(custom_id):
        case Answer() as answer:
            status, body = 200, responses.whole(answer)
        case Refusal() as refusal:
            status, body = responses.error(refusal)
        case _:
            error = {"code": f"batch_{batch.state}", "message": f"The batch was {batch.state} before this request ran."}
            return {"response": None, "error": error}
    return {"response": {"status_code": status, "request_id": f"req_{custom_id}", "body": body}, "error": None}
