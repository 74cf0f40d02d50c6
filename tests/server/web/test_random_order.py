"""One tab does every job in a random order, and must send what a fresh tab would."""

import json
import random
import re
from email import message_from_bytes, policy
from urllib.parse import urlsplit

import pytest

from tests.support.browsing import agree, choose, field, open_table, point, press
from tests.support.samples import customers
from tests.support.server import as_file

pytestmark = pytest.mark.slow


def german(page):
    page.get_by_text("Reading options").click()
    field(page, "Decimal mark").select_option("Comma")
    field(page, "Count as empty").fill("unknown")


def train(page, file, is_fussy):
    open_table(page, file)
    if is_fussy:
        german(page)
        field(page, "Model name").fill("fussy")
        field(page, "Use months as").select_option("Category")
        page.get_by_text("Time, groups, weights and more").click()
        field(page, "Weight of each row").select_option("tickets")
        field(page, "Judge it by").select_option("f1")
        field(page, "Class of interest").fill("no")
        field(page, "Description").fill("Fussy")
    return lambda: press(page, "Train")


def compare_recipes(page, file, is_fussy):
    choose(page, file)
    field(page, "Quick").uncheck()
    for label in ("Bagging", "Random forest", "AdaBoost"):
        field(page, label).uncheck()
    field(page, "My own base models").check()
    field(page, "Folds").fill("2")
    field(page, "random_forest").uncheck()
    if is_fussy:
        german(page)
        field(page, "The best base model").uncheck()
        field(page, "Use region as").select_option("Leave out")
    return lambda: press(page, "Compare")


def score(page, file, is_fussy):
    choose(page, file)
    if is_fussy:
        german(page)
        field(page, "region").uncheck()
        field(page, "Column with the IDs").select_option("customer_id")
        field(page, "Date of the rows").fill("2026-03-01")
        field(page, "Reasons for each row").select_option("1")
    return lambda: press(page, "Score and download")


def add_outcomes(page, file, is_fussy):
    choose(page, file)
    if is_fussy:
        german(page)
        field(page, "Date of the rows").fill("2026-03-01")
    return lambda: press(page, "Add outcomes")


def compare(page, file, is_fussy):
    choose(page, file)
    if is_fussy:
        german(page)
        field(page, "region").check()
        field(page, "steady:2").check()
        field(page, "Judge it by").select_option("accuracy")
    return lambda: press(page, "Compare")


def retrain(page, file, is_fussy):
    choose(page, file)
    if is_fussy:
        german(page)
        field(page, "How").select_option("combiner")
        field(page, "Description").fill("Fussy")
    return lambda: press(page, "Retrain")


def retrain_logged(page, _, is_fussy):
    field(page, "New rows").select_option("logged")
    if is_fussy:
        field(page, "Description").fill("Fussy")
    return lambda: press(page, "Retrain")


def import_(page, file, is_fussy):
    choose(page, file.with_suffix(".foldstack"))
    if is_fussy:
        field(page, "Model name").fill("imported")
        field(page, "Reason").fill("Fussy")
    return lambda: press(page, "Import")


def try_a_row(page, _, is_fussy):
    if is_fussy:
        field(page, "tickets").fill("9")
    return lambda: press(page, "Predict")


def decide(page, _, is_fussy):
    if is_fussy:
        field(page, "Cost of a false negative").fill("9")
    press(page, "Find the cheapest")
    return lambda: press(page, "Make a version with this threshold")


def put_live(page, _, is_fussy):
    if is_fussy:
        field(page, "Alias").fill("staging")
        field(page, "Reason").fill("Fussy")
    return lambda: agree(page, "Put it live")


def enter(page, _, is_fussy):
    if is_fussy:
        field(page, "Percent of the rows that it answers").fill("10")
    return lambda: agree(page, "Enter it")


def export(page, _, is_fussy):
    if is_fussy:
        field(page, "Include training rows").check()
    return lambda: press(page, "Download the model")


def with_a_reason(name):
    def job(page, _, is_fussy):
        if is_fussy:
            page.get_by_label(re.compile("^Reason (for a change|to delete it)")).fill("Fussy")
        return lambda: agree(page, name)

    return job


def erase(page, *_):
    return lambda: agree(page, "Erase them")


# Each job's screen, its steps, and the request that it ends with.
JOBS = [
    ("train", train, "POST /train"),
    ("recipes", compare_recipes, "POST /compare"),
    ("import", import_, "POST /models$"),
    ("compare/steady", compare, "POST /evaluate"),
    ("models/churn:1/try", try_a_row, "POST /predict"),
    ("models/churn:1/score", score, "POST /predict/file"),
    ("models/churn:1/monitoring", add_outcomes, "POST .*/labels"),
    ("models/churn:1/retrain", retrain, "POST /train"),
    ("models/churn:1/retrain", retrain_logged, "POST /train"),
    ("models/churn:1/decision", decide, "POST /train"),
    ("models/moved:2/manage", put_live, "PUT "),
    ("models/entered:2/manage", enter, "PUT "),
    ("models/churn:1/manage", export, "GET .*/export"),
    ("models/removed/versions", with_a_reason("Remove"), "DELETE .*/aliases"),
    ("models/back/versions", with_a_reason(re.compile("^Roll back")), "POST .*/rollback"),
    ("models/rival/challenger", with_a_reason("Promote"), "POST .*/promote"),
    ("models/doomed:{version}/manage", with_a_reason("Delete this version"), "DELETE /models"),
    ("models/moved:1/manage", erase, "POST .*/erase"),
]


def line_of(request):
    return f"{request.method} {urlsplit(request.url)._replace(scheme='', netloc='').geturl()}"


def content_of(request):
    """The request's fields. An upload's ID ends with its file's checksum, which must agree."""
    kind, body = request.headers.get("content-type", ""), request.post_data_buffer or b""
    if kind.startswith("multipart"):
        form = message_from_bytes(
            f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=policy.HTTP
        )
        parts = [
            (p.get_param("name", header="content-disposition"), p.get_content())
            for p in form.iter_parts()
        ]
        body = json.dumps(parts).encode()
    return line_of(request), re.sub(r"\b[0-9a-f]{16}\b", "ID", body.decode())


def requests_of(page, address, steps, last, file, is_fussy, is_sent=True):
    """Do a job, and return its first look at its file and all that its last step sends."""
    sent = []

    def note(request):
        if request.method == "POST" or re.match(last, line_of(request)):
            sent.append(request)

    page.goto(f"/#/{address}")
    page.on("request", note)
    send = steps(page, file, is_fussy)
    if is_sent:
        with page.expect_event(
            "requestfinished", lambda each: re.match(last, line_of(each))
        ) as done:
            send()
        reply = done.value.response()
        assert reply.ok or "Not sent." in reply.text(), (address, reply.text())
    page.remove_listener("request", note)
    # How many previews there are depends on how quickly one types.
    previews = [
        each for each in sent if each.url.endswith("/preview") and file.name in each.post_data
    ]
    others = [each for each in sent if not re.search("/uploads|/preview$", each.url)]
    return list(map(content_of, previews[:1] + others))


def test_each_request_equals_that_from_a_fresh_tab(server, page, new_page, copies, saved):
    for name in ("steady", "moved", "entered", "removed", "back", "rival", "doomed"):
        copies(name, 3)
    form, logged = {"id_column": "customer_id"}, as_file(customers(60, seed=9))
    server.post("/predict/file", files=logged, data=form | {"model": "churn:1"})
    server.post("/models/churn/labels", files=as_file(customers(60, seed=9)), data=form)
    exported = server.export_model("churn:1")

    def set_the_aliases():
        for name in ("steady", "entered", "removed", "back"):
            point(server, name, 1)
        point(server, "back", 2)
        point(server, "rival", 1, challenger={"version": 2})

    chance = random.Random(27)
    order, seen = chance.sample(JOBS * 2, 2 * len(JOBS)), []
    for number, (address, steps, last) in enumerate(order):
        # A job comes first with every option set, and is then finished or left half done.
        is_fussy = steps not in seen
        seen.append(steps)
        style = {"sep": ";", "decimal": ","} if is_fussy else {}
        file = saved(customers(80, seed=10 + number), f"file{number}.csv", **style)
        file.with_suffix(".foldstack").write_bytes(exported)
        job = address.format(version=1 + is_fussy), steps, last, file, is_fussy
        if "aliases" in last or re.search("PUT|rollback|promote", last):
            set_the_aliases()
        page.goto("/#/jobs")
        if is_fussy and chance.random() < 0.4:
            requests_of(page, *job, is_sent=False)
            continue
        fresh = new_page()
        fresh.route(re.compile("^(?!.*/static/)"), intercepting(last))
        expected = requests_of(fresh, *job)
        fresh.close()
        assert requests_of(page, *job) == expected, address


def intercepting(last):
    """Keep a fresh tab's last request from the service, so that both tabs find the same state."""

    def handle(route):
        if re.match(last, line_of(route.request)):
            route.fulfill(status=409, json={"detail": "Not sent."})
        else:
            route.fallback()

    return handle
