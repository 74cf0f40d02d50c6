import pytest
from playwright.sync_api import expect

from tests.support.browsing import NOTE_ADDRESS, PHONE_AND_DESKTOP, chromium
from tests.support.samples import QUICK, customers, flats
from tests.support.server import Server

expect.set_options(timeout=30_000)


# By module, as Playwright's event loop would otherwise run on under other tests.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def new_page(browser, server):
    """Any script error, request to another host, or markup that got through fails the test."""
    context = browser.new_context(
        base_url=server.url,
        locale="en-US",
        timezone_id="UTC",
        viewport={"width": PHONE_AND_DESKTOP[-1], "height": 800},
    )
    context.add_init_script(NOTE_ADDRESS)
    faults = []
    context.on("weberror", lambda each: faults.append(each.error))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    context.on("request", lambda sent: sent.url.endswith("/x") and faults.append(sent.url))
    yield context.new_page
    for page in context.pages:
        page.unroute_all(behavior="ignoreErrors")
    context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="module")
def churn(server):
    return server.train(customers(600), "churned", name="churn", recipe=QUICK)


@pytest.fixture(scope="module")
def rent(server):
    return server.train(flats(400), "rent", name="rent", recipe={"preset": "fast"}, time_limit=3)


@pytest.fixture(scope="module")
def copies(server, churn):
    def make(name, count):
        exported = server.export_model("churn:1")
        for _ in range(count):
            server.import_model(exported, name=name)

    return make


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save
