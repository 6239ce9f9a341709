"""The HTML report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import selfdual as sd

HOSTILE = ["<script>window.ran = 1</script>", "$x^$", "</svg><img src=x>", "{{ 7 * 7 }}", "<!-- 层"]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens tmp_path/r.html, and fails the test if the page fetches anything or meets an error."""
    page, address, requests, errors = browser.new_page(), (tmp_path / "r.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", errors.append)  # where the page's own policy reports what it has blocked

    def open_it():
        page.goto(address)
        return page

    yield open_it
    page.close()
    assert (requests, errors) == ([address], [])


def signals_at(page, tick, circuit=0):
    """Each moving signal's value and middle."""
    page.fill("#tick", str(tick))
    found = page.locator(".circuit").nth(circuit).locator(".signal").all()
    boxes = [each.bounding_box() for each in found]
    middles = [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]
    return dict(zip((each.text_content() for each in found), middles, strict=True))


def test_the_slider_moves_the_users_numbers_forward_and_back_along_one_wire(cli, tmp_path, opened):
    given = ["--set", "x=2", "--set", "weight=3", "--backward", 1.5]
    assert cli("simulate", "synapse", *given, "--report", tmp_path / "r.html").status == 0
    page = opened()
    setting_out, arriving = signals_at(page, 3)["6"], signals_at(page, 3.75)["6"]
    turning, back = signals_at(page, 6)["1.5"], signals_at(page, 6.75)["1.5"]
    assert setting_out[0] < arriving[0] and back[0] < turning[0]
    assert back[1] == pytest.approx(setting_out[1], abs=2)
    assert set(signals_at(page, 9)) == {"4.5", "3"}
    assert "(synapse.x) returns 4.5" in page.inner_text(".events")
    assert page.inner_text("#now") == "tick 9 of 10"

    assert signals_at(page, 2) == {}
    assert page.locator("g.working").count() == page.locator("g.working.storing").count() == 1
    page.click("#play")
    page.wait_for_selector("text=tick 10 of 10")


def test_a_comparison_has_its_costs_settings_and_one_slider_for_all_circuits(tmp_path, opened):
    comparison = sd.compare("chain", hardware={"numbers": {"fixed": "16.12"}}, seed=5)
    comparison.report(tmp_path / "r.html")
    page = opened()
    rows = [
        [cell.strip() for cell in row.locator("td").all_text_contents()[:4]]
        for row in page.locator("tr").all()
    ]
    assert ["links", "6", "20", "27"] in rows
    assert ["numbers.fixed", "16.12"] in rows and ["seed", "5"] in rows
    assert "reconstruction" in page.inner_text("body")
    assert [page.locator(f"{each} svg").count() for each in (".charts", ".circuit")] == [6, 3]
    assert [len(signals_at(page, 14, circuit)) for circuit in range(3)] == [1, 0, 1]


def test_the_slider_stops_at_a_hazard_and_marks_it(tmp_path, opened):
    with pytest.raises(sd.HazardError) as caught:
        sd.simulate("chain", [1, 2], interval=3)
    caught.value.run.report(tmp_path / "r.html")
    page = opened()
    assert "busy element at element 'tanh'" in page.inner_text("[role=alert]")
    assert page.locator("g.hazard").count() == 0
    page.press("#tick", "End")
    assert page.inner_text("#now") == "tick 7 of 7" and page.locator("g.hazard").count() == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("width", "compared"), [(1, False), (40, True)])
def test_names_stay_text(tmp_path, opened, width, compared):
    net = sd.Builder(HOSTILE[0])
    signal = net.input(HOSTILE[2], width)
    for name in ["<script>", *HOSTILE]:
        with net.layer(name):
            signal = net.apply(sd.tanh, signal)
    net.output(HOSTILE[0], signal)
    if compared:
        sd.compare(net.build()).report(tmp_path / "r.html")
    else:
        sd.simulate(net.build()).report(tmp_path / "r.html")
    page = opened()
    assert page.evaluate("window.ran") is None and page.inner_text("h1") == HOSTILE[0]
    assert (page.locator("script").count(), page.locator("img").count()) == (int(not compared), 0)
    for figure in page.locator(".circuit figure, .wide figure").all():
        assert all(
            name in " ".join(figure.text_content().split()) for name in ["<script>", *HOSTILE[1:]]
        )
    assert all(name in " ".join(page.locator("td").all_text_contents()) for name in HOSTILE)
    if not compared:
        page.fill("#tick", "5")
        assert page.inner_text(".events").count(HOSTILE[0])


def test_a_large_networks_report_is_small_and_has_block_diagrams(tmp_path, opened):
    sd.simulate("784-128-10", construction="unified").report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1_000_000
    page = opened()
    assert "100,352 × synapse" in page.text_content(".circuit")
    assert page.locator("#tick").count() == 0
