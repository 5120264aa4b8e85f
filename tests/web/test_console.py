"""The console in headless Chromium, against the real daemon."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from stream_learner.formats.decoder import Decoder
from stream_learner.monitoring.telemetry import Telemetry
from stream_learner.settings.input import InputSettings
from stream_learner.settings.monitoring import MonitoringSettings
from stream_learner.web.server import serving
from tests.support.daemon import Daemon
from tests.support.tools import need
from tests.support.web import request

pytestmark = pytest.mark.tools
expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "w" * 500
TOKEN = "sésame"
LESSONS = [
    {"post": {"body": "rye sourdough starter"}, "labels": ["bread", MARKUP, LONG]},
    {"post": {"body": "steeping green leaves"}, "labels": ["tea"]},
]


@pytest.fixture(scope="module")
def browser():
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=need("chromium"), args=[f"--disable-{each}" for each in quiet]
        )


@pytest.fixture
def visit(browser):
    """Any test fails if its page throws, breaks its policy, or asks another address."""
    faults, pages = [], []

    def open_page(port, **options):
        address, page = f"http://127.0.0.1:{port}/", browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def taught(kafka, folder, **settings):
    documents, output = kafka.topic(), kafka.topic()
    lessons = [
        {**lesson, "post": {"body": f"{lesson['post']['body']} n{n}"}}
        for n in range(200)
        for lesson in LESSONS
    ]
    kafka.produce(documents, [*lessons, *[b"{"] * 9, *[b"3"] * 2])
    daemon = Daemon(
        folder / "daemon.log",
        brokers=kafka.address,
        input=documents,
        output=output,
        name=kafka.unique(),
        state_dir=folder,
        text_field="post.body",
        **settings,
    )
    daemon.wait_for(lambda: daemon.metric("dead_letters_total") == 11, "the last record")
    daemon.wait_for(lambda: daemon.status()["learned"] == 400, "its figures")
    return daemon


@pytest.fixture(scope="module")
def daemon(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    names = folder / "names.jsonl"
    names.write_text('{"label": "tea", "names": ["Tea & <b>co</b>", "Chai"]}')
    canary = folder / "canary.jsonl"
    canary.write_text('{"post": {"body": "rye sourdough"}, "labels": ["bread"]}')
    settings = {"vocabulary": names, "canary": canary, "canary_interval": "1s"}
    settings |= {"target_precision": 0.8, "http_predict": True, "predict_token": TOKEN}
    with taught(kafka, folder, **settings) as daemon:
        yield daemon


def unlock(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Unlock").click()


@pytest.mark.broker
def test_it_answers_at_a_glance_and_draws_what_came_before_it_opened(daemon, visit):
    page = visit(daemon.port)
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#learning strong")).to_have_text("Warming up")
    expect(page.locator("#keeping_up strong")).to_have_text("Yes")
    expect(page.locator("#action p")).to_contain_text("11 records could not be used")
    expect(page.locator("#dead-letters li")).to_have_text(["not_json9", "not_object2"])
    status = daemon.status()
    expect(page.locator("#accuracy .figure").first).to_have_text(
        f"{status['averages']['p_at_1']:.0%}"
    )
    for chart in ("fp", "fn", "work", "edges", "rate", "lag"):
        expect(page.locator(f"#{chart} polyline")).to_have_count(1)
    expect(page.locator("#canary polyline")).to_have_count(2)
    expect(page.locator("#totals")).to_contain_text("Automated")
    assert page.locator("#rate polyline").get_attribute("points").count(",") > 1
    page.locator("#rate .plot").hover()
    expect(page.locator("#rate .note")).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))
    page.get_by_role("button", name="Week").click()
    expect(page.get_by_role("button", pressed=True)).to_have_text("Week")


@pytest.mark.broker
def test_a_text_is_ranked_and_marked_once_the_token_is_given(daemon, visit):
    page = visit(daemon.port)
    unlock(page, "wrong")
    expect(page.locator("#unlock .problem")).to_have_text("That is not the token.")
    assert "bread" not in page.content()
    unlock(page)
    text = f"GREEN 🫖 Sourdough, {MARKUP}"
    page.get_by_label("Text", exact=True).fill(text)
    for label, word in (("Tea & <b>co</b>", "GREEN"), (MARKUP, "Sourdough")):
        page.locator("#ranking").get_by_text(label, exact=True).click()
        expect(page.locator("mark")).to_have_text([word])
    expect(page.locator("#marked")).to_have_text(text)
    expect(page.locator("#decision")).to_have_text(re.compile("auto|review"))
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_label("Text", exact=True).fill("x" * 10_001)
    expect(page.locator("#try .problem")).to_contain_text("up to 10,000 characters")
    assert daemon.status()["learned"] == 400


@pytest.mark.broker
def test_labels_are_searched_on_a_dark_phone_and_nothing_overflows(daemon, visit):
    page = visit(daemon.port, viewport={"width": 340, "height": 700}, color_scheme="dark")
    unlock(page)
    page.get_by_label("Text", exact=True).fill(f"rye sourdough starter {LONG}")
    expect(page.locator("#found li")).to_have_count(4)
    expect(page.locator("#ranking")).to_contain_text(LONG)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 24)")
    page.get_by_label("Search labels").fill("CHA")
    expect(page.locator("#found li")).to_have_text(["Tea & <b>co</b>tea200"])
    expect(page.locator("#words")).to_contain_text("leaves")
    expect(page.locator("#words")).not_to_contain_text("rye")


@pytest.mark.broker
def test_the_policy_stops_markup_and_inline_scripts(daemon, browser):
    with browser.new_page() as page:
        policy = page.goto(f"http://127.0.0.1:{daemon.port}/").headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


@pytest.mark.broker
def test_without_the_flag_it_shows_no_label_and_it_says_when_the_daemon_is_gone(
    kafka, tmp_path, visit
):
    with taught(kafka, tmp_path) as daemon:
        page = visit(daemon.port)
        expect(page.locator("#off")).to_be_visible()
        expect(page.locator("#model")).to_be_hidden()
        assert not re.search("bread|sourdough", page.content() + str(daemon.get("/console/state")))
        for question in ("try", "labels", "words"):
            assert request(daemon.port, f"/console/{question}", b'"bread"').status == 404
    expect(page.locator("#gone")).to_contain_text("What you see is from")
    expect(page.locator("#link")).to_have_text("No answer")


def test_it_says_what_a_starting_daemon_does_and_finds_a_restarted_one(visit):
    def started(role, port):
        settings = MonitoringSettings(http_port=port)
        return serving(Telemetry(settings, "tagger", role), settings, Decoder(InputSettings()))

    with started("learner", 0) as http:
        http.telemetry.health.enter("compiling")
        page = visit(http.port)
        expect(page.locator("#link")).to_have_text("Compiling")
        expect(page.locator("#action")).to_contain_text("Only a first start takes long")
    expect(page.locator("#gone")).to_be_visible()
    with started("predictor", http.port) as http:
        http.telemetry.health.enter("running")
        expect(page.locator("#learning strong")).to_have_text("It follows")
        expect(page.locator("#gone")).to_be_hidden()
        expect(page.locator("#accuracy")).to_be_hidden()
