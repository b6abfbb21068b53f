"""The page, in headless Chromium."""

import shutil
import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
import uvicorn
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from foretell.server.gate import Access
from tests import samples
from tests.server.talking import call, event, eventually, post

MARKUP = '<img src=x onerror="window.ran=1">&amp;#?'


@pytest.fixture(scope="module")
def browser():
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (binary and (driver := shutil.which("chromedriver"))):
        pytest.skip("Chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in ("headless", "no-sandbox", "disable-gpu", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    def __init__(self, browser, client, port, stop):
        self.browser, self.client, self.root, self.stop = browser, client, f"http://127.0.0.1:{port}/", stop

    def open(self, view="", width=1300, **values):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.get("about:blank")
        self.browser.get(f"{self.root}#/{view}?{urlencode(values)}")

    def texts(self, selector):
        """Of the visible elements, as soon as there are some."""
        script = """return [...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility())
            .map(each => each.textContent.trim())"""
        return eventually(lambda: self.browser.execute_script(script, selector), 120)

    def shows(self, selector, words):
        return eventually(lambda: any(words in text for text in self.texts(selector)), 120)

    def click(self, selector):
        self.texts(selector)
        self.browser.find_element(By.CSS_SELECTOR, selector).click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()


@pytest.fixture
def page_of(browser, served, tmp_path):
    @contextmanager
    def page(model, access=None):
        model.save(path := tmp_path / "model.foretell")
        with served(path, access) as client, socket.create_server(("127.0.0.1", 0)) as listener:
            server = uvicorn.Server(uvicorn.Config(client.app, lifespan="off", ws="none", log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))

            def stop():
                server.should_exit = True
                thread.join()

            port = listener.getsockname()[1]
            thread.start()
            try:
                yield Page(browser, client, port, stop)
            finally:
                stop()
                browser.get("about:blank")
        # Failed requests are part of some tests. Errors of scripts and breaches of the content policy are not.
        assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []

    return page


def phrases(rows):
    return [" ".join(row[side] for side in ("subject", "relation", "object")) for row in rows]


def test_from_the_outlook_to_a_forecast_by_keyboard_and_by_link(page_of):
    with page_of(samples.fitted()) as page:
        page.open()
        page.click("#within-1")
        page.shows(".list .note", "within 1 time unit")
        expected = phrases(call(page.client, "outlook", within=1, k=25))
        assert page.texts(".forecasts .what") == expected
        page.shows(".detail .subject", expected[0])
        page.press("j", Keys.ARROW_DOWN, Keys.ENTER)
        page.shows(".detail .subject", expected[2])

        page.browser.refresh()
        assert page.texts(".detail .subject") == page.texts("[aria-current=true] .what") == [expected[2]]
        page.shows(".detail figure", "hazard per time unit")
        page.shows(".detail h2", "Your events behind it")
        page.shows(".detail p", "As of 60, the chance of " + expected[2].split()[0])
        page.shows(".detail .network", expected[2].split()[0])
        loaded = page.browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        assert [address for address in loaded if not address.startswith(page.root)] == []
        assert f"{page.root}api/explain" in loaded


def test_search_leads_to_an_entity_and_names_stay_text(page_of):
    with page_of(samples.fitted()) as page:
        post(page.client, *[event("g0m1", subject=MARKUP, relation="<i>$x$")] * 3)
        page.open("browse", width=390)
        page.texts(".chips a")
        page.press("/", "<img")
        page.shows("[role=option]", MARKUP)
        page.press(Keys.ENTER)
        page.shows("h1", MARKUP)
        assert page.texts(".events li") == [f"{MARKUP} <i>$x$ g0m1 60"] * 3
        assert page.texts(".list h2") == ["What is next", "Who is next", "Next set", "History"]
        page.click("a.forecast-row")
        page.shows(".detail td", MARKUP)
        assert page.texts(".list, .back") == ["← Back to the list"]
        script = "return [window.ran, document.querySelector('main img'), document.documentElement.scrollWidth <= 390]"
        assert page.browser.execute_script(script) == [None, None, True]
        page.press(Keys.ESCAPE)
        page.shows(".list h1", MARKUP)


def test_facts_can_be_checked_and_effects_traced(page_of):
    fact = {"subject": "quake1", "relation": "has effect", "object": "wave1"}
    with page_of(samples.fitted("evidence", "facts")) as page:
        page.open("check", **fact)
        assert page.texts("nav a") == ["Browse", "Check", "Status"]
        page.shows(".verdict", "Plausible" if call(page.client, "check", **fact)[0]["plausible"] else "Doubtful")
        page.open("entity", name="quake1")
        page.click("a.forecast-row[href*='q=effects']")
        page.shows(".detail h3", "Similar cases")
        page.shows(".detail .drawn", "quake")


def test_token_then_empty_live_and_error_states(page_of):
    token = "sixteen-letters!"
    with page_of(samples.fitted("frequency"), Access(token=token)) as page:
        page.client.headers["Authorization"] = f"Bearer {token}"
        page.open("status")
        page.shows("h1", "needs its token")
        page.press(token, "x", Keys.ENTER)
        page.shows("[role=alert]", "not the token")
        page.press(Keys.BACKSPACE, Keys.ENTER)
        page.shows(".state", "No event has been scored yet")
        post(page.client, event("g0m1"))
        page.shows(".tiles div", "Ranked first100%")
        page.shows("#pulse", f"{samples.events().height + 1} events")

        with page.client.service.served._lock.alone():
            page.browser.execute_script("location.hash = '#/entity?name=g0m00'")
            page.texts("[aria-busy] .loading")
        page.shows(".error", "Did you mean 'g0m0'")
        page.stop()
        page.browser.execute_script("location.hash = '#/entity?name=g0m0'")
        page.shows(".error", "does not answer")
