"""What a reader who has not seen our docs gets from each page, in Chromium and in Firefox."""

import shutil
import socket

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

import selfdual as sd

WIDE, NARROW = 1920, 390
HELPERS = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const seen = (selector, root) => all(selector, root).filter((x) => x.getBoundingClientRect().width);
const texts = (selector, root) => seen(selector, root).map((x) => x.textContent.trim());
const box = (x) => x.getBoundingClientRect();
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const slide = (tick) => {
  const slider = all("#tick")[0];
  slider.value = tick;
  slider.dispatchEvent(new Event("input"));
};
"""


class Chromium:
    def __init__(self, page):
        self.page, self.back = page, page.go_back

    def open(self, path, width=WIDE, dark=False):
        self.page.set_viewport_size({"width": width, "height": 1000})
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        self.page.goto(path.as_uri())

    def __call__(self, script):
        return self.page.evaluate(f"() => {{ {HELPERS} {script} }}")


class Firefox:
    """Its window is never narrower than some 500 px."""

    def __init__(self, client):
        self.client, self.back = client, client.go_back

    def open(self, path, width=WIDE, dark=False):
        self.client.set_window_rect(width=width, height=1000)
        self.client.set_pref("layout.css.prefers-color-scheme.content-override", int(not dark))
        self.client.navigate(path.as_uri())

    def __call__(self, script):
        return self.client.execute_script(HELPERS + script)


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request, tmp_path_factory):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"{request.param} is not on PATH.")
    if request.param == "chromium":
        with sync_playwright() as playwright:
            yield Chromium(playwright.chromium.launch(executable_path=program).new_page())
        return
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    options = {"headless": True, "workspace": str(folder), "gecko_log": str(folder / "log")}
    client = Marionette(bin=program, port=port, **options)
    client.start_session()
    yield Firefox(client)
    client.cleanup()


def hazard():
    with pytest.raises(sd.HazardError) as caught:
        sd.simulate("chain", [1, 2, 3], interval=11)
    return caught.value.run


def sweep():
    grid = {"network": "4-3", "data": "iris", "bits": [3, 8], "epochs": 3, "seed": [0, 1]}
    grid["construction"] = ["self-dual", "unified"]
    return sd.sweep({"command": "train", "grid": grid}, workers=1)


def convolutional():
    stages = [sd.Conv2d(1, 8, 5), sd.ReLU(), sd.MaxPool2d(2), sd.Conv2d(8, 16, 5), sd.ReLU()]
    net = sd.Sequential(*stages, sd.MaxPool2d(2), sd.Flatten(), sd.Linear(256, 10))
    return sd.compare(sd.compile(net, x=(1, 28, 28)))


RESULTS = {
    "hazard": hazard,
    "chain": lambda: sd.compare("chain", hardware={"numbers": {"fixed": "8.4"}}),
    "twice": lambda: sd.compare("2-2-1", order=2),
    "convolutional": convolutional,
    "mixed": lambda: sd.compare("3-3-1"),
    "synapse": lambda: sd.simulate("synapse", 2, parameters={"weight": 3}, backward=1),
    "many": lambda: sd.simulate("synapse", range(9)),
    "folded": lambda: sd.compare("8-6-3", multipliers=4),
    "training": lambda: sd.train("4-8-3", "iris", hardware={"numbers": {"fixed": "4.3"}}, epochs=3),
    "sweep": sweep,
}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def written(name):
        if not (path := folder / f"{name}.html").exists():
            RESULTS[name]().report(path)
        return path

    return written


def lead(browser):
    return " ".join(browser("return texts('header p')"))


def test_a_comparison_leads_with_its_answer_and_explains_each_row(browser, page):
    browser.open(page("mixed"))
    for sentence in (
        "Self-dual needs the fewest wires",
        "Self-dual and unified answer soonest",
        "Unified has the best throughput",
        "The layer that costs most is layer1",
    ):
        assert sentence in lead(browser)
    meanings = browser("return texts('section .explained td:last-child')")
    assert len(meanings) == 3 + 11 and all(each.endswith(".") for each in meanings)
    assert "layer1" in browser("return texts('section td')")


def test_a_hazard_says_what_met_and_which_intervals_fail(browser, page):
    browser.open(page("hazard"))
    told = lead(browser)
    assert "Sample 0's backward work (ticks 18 to 24) met sample 1's forward work" in told
    assert "The nearest safe interval is 10. Every interval from 11 to 19 fails." in told


def test_a_coarse_chips_gradient_is_told_from_the_ideal_one(browser, page):
    browser.open(page("chain"))
    assert "On ideal hardware, each gradient agrees" in lead(browser)
    assert "On this hardware it is far off: for this sample, its error is 11.6 times" in lead(
        browser
    )


def test_the_parameter_share_counts_the_links_that_return(browser, page):
    browser.open(page("twice"))
    rows = browser("return all('tr').map((row) => [...row.cells].map((x) => x.textContent.trim()))")
    share = next(row[1] for row in rows if row[0] == "share of links for parameters")
    # Nine parameters have a link each way, and two tangents are a held 0.
    assert float(share) == pytest.approx(20 / 246, abs=1e-4)


@pytest.mark.parametrize("name", ["twice", "convolutional", "chain"])
def test_diagrams_are_whole_and_at_reading_size(browser, page, name):
    browser.open(page(name))
    assert not [each for each in browser("return texts('.circuit text')") if "…" in each]
    sizes = "x => parseFloat(getComputedStyle(x).fontSize) * x.getScreenCTM().a"
    assert min(browser(f"return seen('.circuit text').map({sizes})")) >= 10
    cut = "x => x.scrollWidth > x.clientWidth + 1 || box(x).right > innerWidth || box(x).left < 0"
    assert not browser(f"return seen('.circuit figure').filter({cut}).length")


def test_each_diagram_has_its_own_caption_and_the_slider_only_those_it_moves(browser, page):
    browser.open(page("mixed"))
    found = browser("""
        const below = (x) => box(x).top > box(all(".player")[0]).top;
        return all(".circuit").map((x) => [
          all('[id^="link-"]', x).length > 0, texts(".caption", x)[0].slice(0, 9), below(x)]);
    """)
    assert {*map(tuple, found)} == {(True, "Each line", True), (False, "Each box ", False)}


def test_a_synapse_shows_what_it_stores_and_every_tick_has_a_caption(browser, page):
    browser.open(page("synapse"))
    ticks = browser("""
        return [...Array(11).keys()].map((tick) => {
          slide(tick);
          const inside = seen(".stored").every((x) => meet(box(x), box(all(".storing path")[0])));
          return [texts(".stored"), inside, texts(".events")[0]];
        });
    """)
    holding = [["weight = 3", "x = 2"] * (1 <= tick < 7) for tick in range(11)]
    assert [stored for stored, *_ in ticks] == holding
    assert all(inside and caption for _, inside, caption in ticks)


def test_values_keep_clear_of_the_link_numbers_which_are_explained(browser, page):
    browser.open(page("chain"))
    assert "the circled numbers count them" in browser("return texts('.caption')[0]")
    covered, shown = browser("""
        const tags = all('[id^="tag-"]').map(box);
        let [covered, shown] = [0, 0];
        for (let tick = 0; tick < 29; tick += 0.25) {
          slide(tick);
          for (const value of all(".signal text, .stored text").map(box)) {
            covered += tags.filter((tag) => meet(tag, value)).length;
            shown += 1;
          }
        }
        return [covered, shown];
    """)
    assert covered == 0 and shown > 200


def test_the_thumb_matches_the_drawing_after_going_back(browser, page):
    browser.open(page("chain"))
    browser("slide(9)")
    browser.open(page("synapse"))
    browser.back()
    thumb, told = browser("return [all('#tick')[0].valueAsNumber, texts('#now')[0]]")
    assert told == f"tick {thumb:.0f} of 29"


def test_each_panel_of_a_timeline_has_ticks_and_a_part_is_called_one(browser, page):
    browser.open(page("chain"))
    panels = """return seen('.wide [id^="axes_"]').map((x) => texts('[id^="xtick"] text', x))"""
    assert [each[:2] for each in browser(panels)] == [["0", "2"]] * 3
    browser.open(page("many"))
    assert "Only 6 of the 9 samples are drawn." in " ".join(browser("return texts('p')"))


@pytest.mark.parametrize("name", ["mixed", "hazard", "folded", "training", "sweep"])
def test_a_page_fits_a_phone_and_a_dark_scheme(browser, page, name):
    browser.open(page(name), NARROW, dark=True)
    assert browser("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser(
        "return seen('.narrow figure').some((x) => x.scrollWidth > x.clientWidth + 1)"
    )
    assert browser("""
        return seen(".table").every((table) => {
          table.scrollLeft = 1000;
          return Math.abs(box(all("td", table)[0]).left - box(table).left) < 2;
        });
    """)
    assert browser("return getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    assert "invert" in browser("return getComputedStyle(seen('figure > svg')[0]).filter")


def test_a_training_page_has_the_curve_the_ranges_the_diagnosis_and_the_costs(browser, page):
    browser.open(page("training"))
    titles = ["Learning", "Values against their formats", "Diagnosis", "Cost"]
    assert browser("return texts('h2')")[:4] == titles
    assert {"epoch", "layer1 weights", "the format", "too large"} <= {
        *browser("return texts('text')")
    }
    assert "the held-out accuracy went from" in lead(browser)


def test_a_sweeps_page_marks_the_best_trade_offs(browser, page):
    browser.open(page("sweep"))
    best = browser("return texts('td:first-child', all('section')[0])")
    assert best == ["bits 3, self-dual", "bits 8, self-dual"]
    assert {*best, "wires", "test_accuracy"} <= {
        *browser("return texts('text', all('section')[0])")
    }
    assert "(bits 8, self-dual)" in lead(browser)
