"""The report in Chromium."""

import itertools
import re

import pytest

from trainkit.report.html.page import write_report
from trainkit.runs.record import read_run, write_run


@pytest.fixture
def open_report(page, trained, tmp_path):
    """Open a recipe's report with every chart drawn. It must ask for nothing, and log nothing."""
    noise = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("request", lambda r: r.url.startswith(("http", "file")) and noise.append(r.url))

    def open_one(name):
        address = write_report(trained(name), tmp_path / "report.html").as_uri()
        page.goto(address)
        page.evaluate("document.querySelectorAll('.chart').forEach(drawn)")
        noise.remove(address)

    yield open_one
    assert not noise


def moving_traces(page):
    return page.locator("#updates .chart").evaluate_all("all => all.map(it => it.data.slice(-2))")


def legible_labels(chart, axis):
    """An axis' labels, none of which may touch the next or leave the chart."""
    frame, labels = chart.bounding_box(), chart.locator(f".{axis}tick text")
    boxes = labels.evaluate_all("all => all.map(it => it.getBoundingClientRect().toJSON())")
    start, end = ("left", "right") if axis == "x" else ("top", "bottom")
    boxes.sort(key=lambda box: box[start])
    assert all(one[end] <= other[start] + 1 for one, other in itertools.pairwise(boxes))
    assert all(0 <= b["left"] - frame["x"] + 1 <= frame["width"] - b["width"] + 2 for b in boxes)
    return labels.all_text_contents()


def spilled(page):
    """Whatever reaches past the side of its card."""
    return page.locator(":is(figure, .card) :is(table, .main-svg)").evaluate_all(
        """all => all.filter(it => it.getBoundingClientRect().right >
            it.closest('figure, .card').getBoundingClientRect().right).map(it => it.textContent)"""
    )


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("digits", ["Accuracy", "Confusion matrix", "The most confident mistakes", "0.weight"]),
        ("house", ["RMSE", "Learning rate", "Gradient norm", "Predicted against actual"]),
        ("sine", ["Forecast over time"]),
        ("runaway", ["The path down the loss surface"]),
    ],
)
def test_every_chart_is_drawn_and_fits_a_phone(page, open_report, name, titles):
    page.set_viewport_size({"width": 360, "height": 700})
    open_report(name)
    assert set(titles) <= set(page.locator("h3").all_inner_texts())
    assert page.locator(".chart:has(.trace, .hm)").count() == page.locator(".chart").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("section").first.get_attribute("id") == "verdict"


def test_the_slider_moves_the_line_and_the_point(page, open_report, trained):
    open_report("fit")
    assert moving_traces(page)[0][0]["y"] == [0, 0]
    page.get_by_role("slider").fill("2")
    trace, shown = read_run(trained("fit")).trace, page.locator(".steps").inner_text()
    # Before the third update, and after it.
    for update, line, point in zip(trace[1:3], *moving_traces(page), strict=True):
        a, b = update["weights"].values()
        assert line["y"] == pytest.approx([b - a, b + a])
        assert (point["x"], point["y"]) == ([a], [b])
    assert f"a: {a:.4f}" in shown and f"{trace[2]['loss']:.4f}" in shown

    page.get_by_role("button", name="Play").click()
    page.get_by_text("Update 8 of 8").wait_for()


def test_the_leaderboard_sorts_and_the_legend_hides_curves(page, open_report):
    open_report("sweep")
    rates = page.locator(".leaderboard td:nth-child(4)")
    ascending = [rate for rate in ("0.001", "0.01", "0.1", "1e+30") for _ in range(2)]
    assert rates.first.inner_text() == "0.1"
    for expected in (ascending, ascending[::-1]):
        page.get_by_role("button", name="optim.lr").click()
        assert rates.all_inner_texts() == expected

    traces = page.locator(".overlay .chart").first.locator(".trace.scatter")
    before = traces.count()
    page.get_by_role("checkbox", name="#1 ").uncheck()
    assert traces.count() == before - 2  # its median and its band


@pytest.fixture
def long_board(page, trained, tmp_path):
    record = read_run(trained("house"))
    for number in range(1, 41):
        record.config["optim"]["lr"], record.final["val_loss"] = number, number
        record.settings = {f"model.a_setting_with_a_long_name_{n}": number for n in range(4)}
        record.config["model"] |= {key[6:]: value for key, value in record.settings.items()}
        (tmp_path / str(number)).mkdir()
        write_run(tmp_path / str(number), record)
    page.goto(write_report(tmp_path).as_uri())


def test_a_long_leaderboard_is_sorted_whole_and_shown_in_parts(page, long_board):
    ranks = page.locator(".leaderboard td:first-child:visible")
    page.get_by_role("button", name="#").click()
    assert ranks.all_inner_texts() == [str(rank) for rank in range(40, 25, -1)]
    page.get_by_role("button", name="Show more").click()
    assert ranks.count() == 40


def test_markup_in_the_data_stays_text(page, open_report, markup):
    open_report("markup")
    assert page.title() == "markup.csv: predicting kind · trainkit"
    assert page.locator("main b, main img").count() == 0
    assert set(page.locator("#misread td:nth-child(2)").all_inner_texts()) <= set(markup)
    assert page.locator("#weights .ytick").all_text_contents() == markup[1:]
    assert page.locator(".matrix tbody th").all_text_contents() == sorted(markup)
    cells = page.locator("#weights .nsewdrag")
    cells.scroll_into_view_if_needed()
    cells.hover(force=True, position={"x": 20, "y": 5})
    assert f"{markup[1]} to unit" in page.locator(".hovertext").text_content()


def test_a_row_opens_on_its_runs_curves_findings_and_command(page, open_report, trained):
    open_report("sweep")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="optim.lr").click()
    rows, opened = page.locator(".leaderboard tr:has([aria-expanded])"), page.locator(".opened")
    rows.first.click()
    opened.wait_for()
    folders = opened.locator(".folder").all_inner_texts()
    records = [read_run(trained("sweep") / name) for name in folders]
    assert [(r.config["optim"]["lr"], r.config["seed"]) for r in records] == [
        (0.001, seed) for seed in range(3)
    ]
    curves = opened.locator(".chart").evaluate("it => it.data.map(trace => trace.y)")
    for curve, record in zip(curves[1::2], records, strict=True):
        assert curve == pytest.approx([row["val_loss"] for row in record.history], rel=1e-3)
    assert f"in {trained('sweep').parent}" in opened.locator(".command").inner_text()
    opened.get_by_role("button", name="Copy").click()
    opened.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"trainkit run task=iris .*optim.lr=0.001 .*seed=0", copied)

    rows.first.click()
    rows.last.get_by_role("button").press("Enter")
    opened.get_by_text("diverged in 3 of 3").wait_for()
    assert "The learning rate is too high" in opened.inner_text()


def test_print_has_every_row_and_nothing_over_its_border(page, long_board):
    page.evaluate("document.querySelectorAll('.overlay .chart').forEach(drawn)")
    rows = page.locator(".leaderboard tbody tr:visible")
    page.emulate_media(media="print")
    page.wait_for_selector(".paper")
    assert rows.count() == 40 and not spilled(page)
    assert page.locator("main").bounding_box()["width"] <= 718  # A4, less its margins
    assert page.locator(".chart:has(.trace)").count() == page.locator(".chart").count()
    page.emulate_media(media="screen")
    page.wait_for_selector("body:not(.paper)")
    assert rows.count() == 15

    page.emulate_media(media="null")
    page.evaluate("counts = []")
    page.evaluate(
        "addEventListener('paper', () => counts.push(document.querySelector('tbody').rows.length))"
    )
    page.pdf(format="A4")
    assert page.evaluate("counts") == [40, 15]  # and not back and forth while pages are counted


@pytest.mark.parametrize("width", [360, 1280])
def test_long_labels_are_all_shown_and_told_apart(page, open_report, trained, width):
    page.set_viewport_size({"width": width, "height": 700})
    open_report("long")
    for scope in ("row", "col"):
        labels = page.locator(f".matrix [scope={scope}]")
        assert labels.all_inner_texts() == read_run(trained("long")).data.labels
    assert page.locator(".matrix").evaluate("it => it.offsetWidth <= it.parentNode.clientWidth")
    assert sum(cell.bounding_box()["width"] for cell in labels.all()) > 180
    first, second = legible_labels(page.locator("#weights .chart"), "y")
    assert "first" in first and "second" in second
    assert len(legible_labels(page.locator("#weights .chart"), "x")) > 1


@pytest.mark.parametrize(
    ("name", "title"),
    [("sine", "Forecast over time"), ("runaway", "Loss (MSE)"), ("fit", "Loss (MSE)")],
)
def test_axes_stay_legible_through_zooming(page, open_report, name, title):
    open_report(name)
    chart = page.locator("figure", has=page.get_by_role("heading", name=title)).locator(".chart")
    chart.scroll_into_view_if_needed()
    seen = []
    for _ in range(3):
        seen.append([legible_labels(chart, axis) for axis in "xy"])
        assert min(map(len, seen[-1])) >= 2
        area = chart.locator(".nsewdrag").bounding_box()
        for share, press in ((0.4, page.mouse.down), (0.65, page.mouse.up)):
            page.mouse.move(area["x"] + share * area["width"], area["y"] + share * area["height"])
            press()
        page.wait_for_timeout(400)  # or the next press would make a double click
    assert seen[0] != seen[1] != seen[2]
