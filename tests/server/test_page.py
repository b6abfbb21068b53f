"""The page, in headless Chromium."""

import shutil
import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlencode

import polars as pl
import pytest
import uvicorn
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import foretell as ft
from foretell.results.text import percent
from foretell.server.gate import Access
from tests import samples
from tests.server.talking import call, event, eventually, post

MARKUP = '<img src=x onerror="window.ran=1">&amp;#?'
PATIENCE = 120  # seconds
HEBREW = "\u05d3\u05e0\u05d4", "\u05e8\u05d5\u05df"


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
        return eventually(lambda: self.browser.execute_script(script, selector), PATIENCE)

    def shows(self, selector, words):
        return eventually(lambda: any(words in text for text in self.texts(selector)), PATIENCE)

    def click(self, selector):
        self.texts(selector)
        self.browser.find_element(By.CSS_SELECTOR, selector).click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def fill(self, selector, *keys):
        self.texts(selector)
        self.run("const field = document.querySelector(arguments[0]); field.focus(); field.select()", selector)
        self.press(Keys.BACKSPACE, *keys)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def lists(self, selector, expected):
        eventually(lambda: self.texts(selector) == expected, PATIENCE)

    def asked(self, question):
        return self.run("return performance.getEntriesByName(arguments[0]).length", f"{self.root}api/{question}")

    def saved(self, selector, folder):
        """The file that a click saves."""
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.click(selector)
        return eventually(lambda: [*folder.glob("*.csv"), *folder.glob("*.html")], PATIENCE)[0]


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
        page.shows(".detail .subject:focus", expected[2])
        page.press(Keys.ESCAPE)
        page.shows(".forecast-row:focus", expected[2])
        page.press(Keys.ENTER)
        page.shows(".detail .subject:focus", expected[2])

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
        page.press(Keys.ARROW_DOWN, Keys.ENTER)
        page.shows("h1", MARKUP)
        assert page.texts(".events li") == [f"{MARKUP} <i>$x$ g0m1 60"] * 3
        assert page.texts(".list h2") == ["What is next", "Next partner", "Next set", "Most like it", "History"]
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
        assert page.texts("nav a") == ["Browse", "Check", "Effects", "Status"]
        page.shows(".verdict", "Plausible" if call(page.client, "check", **fact)[0]["plausible"] else "Doubtful")
        page.open("entity", name="quake1")
        page.click("a.forecast-row[href*='q=effects']")
        page.shows(".detail h3", "Similar cases")
        page.shows(".detail .drawn", "This supposes an effect")
        (listed,) = page.texts("[aria-current=true] .chance")
        assert page.texts("details[open] td")[2] == listed.replace(">", "over ")


def test_token_then_empty_live_and_error_states(page_of):
    token = "sixteen-letters!"
    with page_of(samples.fitted("frequency"), Access(token=token)) as page:
        page.client.headers["Authorization"] = f"Bearer {token}"
        page.open("status")
        page.shows("h1", "needs its token")
        page.press(token, "x", Keys.ENTER)
        page.shows("[role=alert]", "not the token")
        page.press(Keys.BACKSPACE, " ", Keys.ENTER)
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


def test_fields_and_their_list_agree_and_a_past_time_stays_marked(page_of, tmp_path):
    with page_of(samples.fitted()) as page:

        def outlook(k=25, **options):
            return phrases(call(page.client, "outlook", within=3, k=k, **options))

        page.open("outlook", width=390, within=3)
        page.fill("#relation", "visits", Keys.TAB)
        page.lists(".what", outlook(relation="visits"))
        assert page.run("return document.activeElement.id") == "time"
        page.fill("#relation", Keys.ENTER)
        page.lists(".what", outlook())
        page.click("button.more")
        page.lists(".what", longer := outlook(100))
        assert page.texts(":focus .what") == [longer[25]]
        table = pl.read_csv(page.saved(".list button[data-key]", tmp_path / "table"))
        assert phrases(table.rows(named=True))[:25] == longer[:25]

        page.fill("#time", "soon", Keys.ENTER)
        page.shows(".error", "Write a time like 60")
        assert "=" not in page.texts(".error")[0]
        page.fill("#time", Keys.ENTER)
        page.texts(".what")
        page.fill("#time", "40")
        page.click("a.forecast-row")  # the click that leaves the field counts
        page.shows(".detail p", "As of 40")
        page.shows("#hindsight", "no true forecasts")
        assert page.texts(".edges li")
        saved = page.saved(".detail section:last-child button", tmp_path / "page")
        assert saved.name == f"explain-{page.texts('.subject')[0].replace(' ', '-')}-3-40.html"
        assert "evidence model, whose record has 840 events from 0 to 59" in saved.read_text()
        page.click("nav a[data-view=counts]")
        page.shows("h1", "How many")
        assert page.run("return document.getElementById('time').value") == "40"


def test_an_entity_has_both_directions_and_its_numbers_are_those_of_the_detail(page_of):
    with page_of(samples.fitted()) as page:
        page.open("entity", name="g0m0", within=3, time=50)
        sides = [call(page.client, "outlook", within=3, k=6, time=50, **{end: "g0m0"}) for end in ("subject", "object")]
        page.lists("a[href*='q=outlook'] .what", phrases(sides[0] + sides[1]))
        for question in ("outlook", "predict", "next_set"):
            page.click(row := f"a[href*='q={question}']")
            listed = page.texts(f"{row} .chance")[0].replace(">", "over ")
            page.shows(".detail section:first-of-type .drawn > p:first-child", f"is {listed}.")

        assert page.texts("ol.chips a") == [row["neighbour"] for row in call(page.client, "nearest", name="g0m0", k=6)]

        page.open("counts", within=3, by="relation")
        largest = max(call(page.client, "expect", within=3, by="relation"), key=lambda row: row["count"])
        assert page.texts(".chance")[0] == f"{largest['count']:.3g}"
        page.shows(".detail p", f"expect {largest['count']:.3g},")
        page.shows(".detail figure", "80% interval")


def test_names_written_from_the_right_keep_their_places(page_of):
    lefts = """const text = document.createTreeWalker(document.querySelector(arguments[0]), NodeFilter.SHOW_TEXT);
        const found = [], range = document.createRange();
        while (text.nextNode()) arguments[1].forEach((word, place) => {
            const at = text.currentNode.data.indexOf(word);
            if (at < 0) return;
            range.setStart(text.currentNode, at), range.setEnd(text.currentNode, at + word.length);
            found[place] ??= range.getBoundingClientRect().left;
        });
        return found"""
    first, second = HEBREW
    with page_of(samples.fitted()) as page:
        for subject, words in ((first, [first, "--", second]), ("ann\u202elee", ["ann", "--", second])):
            post(page.client, event(second, subject=subject, relation="--"))
            page.open("entity", name=subject, q="outlook", s=subject, r="--", o=second)
            for selector in (".events li", ".detail .subject", ".drawn.explain > p"):
                page.texts(selector)
                one, two, three = page.run(lefts, selector, words)
                assert one < two < three, selector


def test_a_shop_is_shown_in_its_own_words(page_of):
    rows = [(customer, f"p{item}", day) for customer in (101, 102) for item in range(17) for day in range(6)]
    orders = pl.DataFrame(rows, ["customer", "code", "day"], orient="row").with_columns(
        title=pl.col("code").replace({"p1": "white lantern", "p2": "mug", "p3": "mug"})
    )
    events = ft.read(orders, subject="customer", object="code", object_label="title", time="day", bipartite=True)
    with page_of(ft.fit(events, "frequency")) as page:
        page.open("browse")
        assert page.texts(".list h2") == ["Busiest of late, by customer", "Busiest of late, by code"]
        page.press("/", "10", Keys.ENTER)
        page.shows(".offers p", "No exact match")
        assert page.texts("[role=option]")[:2] == ["101 customer", "102 customer"]
        page.press("1", Keys.ENTER)
        size = call(page.client, "next_set", subject=101)[0]["expected_size"]
        assert size > 10
        page.shows(".note", "Expect about")
        items = page.texts("section:nth-of-type(2) .what")
        assert len(items) >= int(size)
        assert {"mug (p2)", "mug (p3)"} <= {*items}
        page.shows(".note", "The default model, evidence")

        page.press("/", "lantern white")
        page.shows("[role=option]", "white lantern")
        page.open("entity", name="white lantern", side="object")
        page.lists("h1", ["white lantern p1"])


def test_a_fact_has_one_chance_and_a_class_stands_for_a_new_event(page_of):
    with page_of(samples.fitted("evidence", "facts")) as page:

        def effects(cause):
            return {f"{row['relation']} {row['object']}" for row in call(page.client, "effects", cause=cause, k=1)}

        page.open("entity", name="region1", relation="region")
        assert page.texts("a[href*='q=check'] .what")[0].endswith(" region region1")
        listed = page.texts("[aria-current=true] .chance")[0].replace(">", "over ").replace("<", "under ")
        page.shows(".detail p", f"is true is {listed}.")

        page.open("entity", name="earthquake")
        page.shows("h2", "Effects of a new earthquake")
        assert effects({"instance of": "earthquake"}) <= {*page.texts("a[href*='q=effects'] .what")}
        page.open("effects")
        page.fill("#property", "size", Keys.TAB)
        page.texts("#value:focus[placeholder='']")
        page.press("size2", Keys.ENTER)
        assert "height height2" in effects({"size": "size2"}) & {*page.texts(".what")}

        fact = {"subject": "quake1", "relation": "has effect", "object": "wave1"}
        page.open("check", doubtful=1, **fact)
        page.shows(".verdict", "The graph has this fact")
        page.texts("section .what")
        page.fill("#object", "wave2", Keys.TAB)
        page.shows(".verdict", "does not have this fact")
        chance = percent(call(page.client, "check", **fact | {"object": "wave2"})[0]["probability"])
        assert page.texts(".chance")[0].replace(">", "over ").replace("<", "under ") == chance
        page.click("button.more")
        eventually(lambda: len(page.texts("section .what")) == 40)
        assert page.asked("doubtful") == 1
