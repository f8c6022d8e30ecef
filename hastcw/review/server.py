"""The page's web server. Only a browser on this machine that has the printed address gets an answer from it."""

import io
import logging
import secrets
import sqlite3
from collections.abc import Callable
from functools import wraps
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, jsonify, render_template, request, send_file
from pydantic import BaseModel, Field, ValidationError
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from hastcw.data.decoding import IMAGE_SUFFIXES, open_image
from hastcw.data.image_table import TABLE_SUFFIXES
from hastcw.errors import HastcwError
from hastcw.review.concepts import LONGEST_NAME
from hastcw.review.guard import guarded
from hastcw.review.inputs import MOST_BYTES, MOST_ROWS, ColumnNeeded
from hastcw.review.remarks import collected_warnings
from hastcw.review.review import Review, Status

LOOPBACK = "127.0.0.1"
_SHARES = 0.8, 0.9, 0.95, 0.99
_SMALL, _LARGE = 96, 1600
_FORM_BYTES = 100_000
"""Room for what a request holds beside its file."""


class _Decision(BaseModel):
    row: int
    labels: list[str] | None
    replaces: int | None = None
    checking: bool = False


class _Undo(BaseModel):
    decision: int


class _Texts(BaseModel):
    texts: list[str]


class _Accept(BaseModel):
    share: float | None = Field(gt=0, lt=1)


def listen(review: Review, port: int) -> tuple[Any, str]:
    """A server, which answers once it is `run`, and the page's address. The port 0 is any that is free."""
    token = secrets.token_urlsafe(32)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a page of photos is loaded.
    try:
        server: Any = create_server(
            guarded(application(review), token), host=LOOPBACK, port=port, max_request_body_size=2 * MOST_BYTES
        )
    except OSError as fault:
        raise HastcwError(f"The port {port} cannot be used: {fault.strerror}. Give another --port, or none.") from None
    return server, f"http://{LOOPBACK}:{server.effective_port}/{token}/"


def application(review: Review) -> Flask:
    app = Flask(__name__, static_folder="assets", template_folder="assets")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES + _FORM_BYTES
    _add_page(app, review)
    _add_uploads(app, review)
    _add_reviewing(app, review)
    _add_refusals(app, review)
    return app


def _add_page(app: Flask, review: Review) -> None:
    @app.get("/")
    def page() -> str:
        takes = review.run.record.takes
        return render_template(
            "page.html",
            name=review.run.name,
            takes=takes,
            noun={"photos": "photo", "texts": "text", "arrays": "sample"}[takes],
            multi_label=review.concepts.multi_label,
            shares=sorted({*_SHARES, review.workspace.settings["accept"]} - {None}),
            photo_suffixes=",".join(sorted(IMAGE_SUFFIXES)),
            table_suffixes=",".join(TABLE_SUFFIXES),
            most_bytes=MOST_BYTES,
            most_rows=MOST_ROWS,
            longest_name=LONGEST_NAME,
        )

    @app.get("/report.css")
    def report_style() -> Response:
        return Response(files("hastcw.explain").joinpath("assets/report.css").read_bytes(), mimetype="text/css")

    @app.get("/rows/<int:row>/photo")
    def photo(row: int) -> Response:
        """Decoded and saved again, so that the browser gets a JPEG whatever the file held."""
        workspace, side = review.workspace, _SMALL if "small" in request.args else _LARGE
        if row >= len(workspace.rows) or not (file := workspace.rows[row].file):
            abort(404)
        image = open_image(workspace.folder / file, side, review.inputs.tones)
        image.thumbnail((side, side))
        image.save(encoded := io.BytesIO(), "jpeg", quality=90)
        return Response(encoded.getvalue(), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=600"})

    @app.get("/table.csv")
    def download() -> Response:
        with review.workspace.lock:
            table = review.table()
        content = io.BytesIO(table.to_csv().encode("utf-8-sig"))
        return send_file(content, "text/csv", as_attachment=True, download_name="answers.csv")

    @app.get("/concepts")
    def concepts() -> dict[str, Any]:
        text = request.args.get("find", "")[:LONGEST_NAME]
        return review.concepts.search(text) if text.strip() else review.concepts.kinds_of(request.args.get("under"))

    @app.get("/new-class")
    def new_class() -> dict[str, Any]:
        return review.concepts.new_class(request.args["name"], request.args["parent"])


def _add_uploads(app: Flask, review: Review) -> None:
    """They are read outside the workspace's lock, which a large table would hold for seconds."""

    def added(add: Callable[..., None], *arguments: Any) -> dict[str, Any]:
        with collected_warnings() as remarks:
            add(*arguments)
        with review.workspace.lock:
            review.note_inputs()
        return {"remarks": [*map(review.workspace.without_places, dict.fromkeys(remarks))]}

    def upload() -> tuple[str, bytes]:
        file = request.files["file"]
        return file.filename or "unnamed", file.read()

    @app.post("/texts")
    def texts() -> dict[str, Any]:
        return added(review.inputs.add_texts, _Texts.model_validate_json(request.data).texts)

    @app.post("/photos")
    def photos() -> dict[str, Any]:
        return added(review.inputs.add_photo, *upload())

    @app.post("/tables")
    def tables() -> dict[str, Any]:
        try:
            return added(review.inputs.add_table, *upload(), request.form.get("column", type=int))
        except ColumnNeeded as question:
            return {"columns": question.columns}


def _add_reviewing(app: Flask, review: Review) -> None:
    def route(method: str, rule: str) -> Callable[[Callable[..., Any]], None]:
        """For a view that runs under the workspace's lock, and gives what JSON can hold."""

        def register(view: Callable[..., Any]) -> None:
            @wraps(view)
            def locked(**arguments: Any) -> Response:
                with review.workspace.lock:
                    return jsonify(view(**arguments))

            app.add_url_rule(rule, view_func=locked, methods=[method])

        return register

    route("GET", "/state")(review.summary)
    route("GET", "/rows/<int:row>")(review.card)
    route("GET", "/statement")(review.statement)
    route("POST", "/learn")(review.answerer.learn)

    @route("GET", "/next")
    def next_card() -> dict[str, Any] | None:
        return review.next_card(checking=request.args.get("checking") == "true")

    @route("GET", "/rows")
    def rows() -> dict[str, Any]:
        if (show := request.args.get("show", "")) not in ("", "newest", *Status.__members__):
            abort(400)
        return review.rows(show, request.args.get("find", ""), max(request.args.get("page", 0, type=int), 0))

    @route("POST", "/decisions")
    def decide() -> dict[str, Any]:
        return review.decide(**dict(_Decision.model_validate_json(request.data)))

    @route("POST", "/undo")
    def undo() -> dict[str, Any]:
        return review.undo(_Undo.model_validate_json(request.data).decision)

    @route("POST", "/accept")
    def accept() -> None:
        review.accept(_Accept.model_validate_json(request.data).share)


def _add_refusals(app: Flask, review: Review) -> None:
    @app.errorhandler(HastcwError)
    def mendable(fault: HastcwError) -> tuple[dict[str, str], int]:
        return {"error": review.workspace.without_places(str(fault))}, 422

    @app.errorhandler(ValidationError)
    def malformed(fault: ValidationError) -> tuple[dict[str, str], int]:
        return {"error": f"The request was not understood: {fault.errors()[0]['msg']}."}, 400

    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.Error)
    def unsaved(fault: Exception) -> tuple[dict[str, str], int]:
        return {"error": f"That was not saved: {fault}. Check that the disk has room, and try again."}, 507

    @app.errorhandler(HTTPException)
    def refused(fault: HTTPException) -> tuple[dict[str, str], int]:
        too_large = f"That was not added: the limit is {MOST_BYTES // 10**6} MB at a time."
        return {"error": too_large if fault.code == 413 else fault.description or ""}, fault.code or 500
