"""The report in Chromium."""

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
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        noise.remove(address)

    yield open_one
    assert not noise


def moving_traces(page):
    return page.locator("#updates .chart").evaluate_all("all => all.map(it => it.data.at(-1))")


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
    assert moving_traces(page)[0]["y"] == [0, 0]
    page.get_by_role("slider").fill("3")
    a, b = read_run(trained("fit")).trace[2]["weights"].values()
    line, point = moving_traces(page)
    assert line["y"] == pytest.approx([b - a, b + a])
    assert (point["x"], point["y"]) == ([a], [b])
    assert f"a: {a:.4f}" in page.locator(".steps").inner_text()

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


def test_a_long_leaderboard_is_sorted_whole_and_shown_in_parts(page, trained, tmp_path):
    record = read_run(trained("house"))
    for number in range(1, 41):
        record.config["optim"]["lr"], record.final["val_loss"] = number, number
        (tmp_path / str(number)).mkdir()
        write_run(tmp_path / str(number), record)
    page.goto(write_report(tmp_path).as_uri())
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

    cells = page.locator("#predictions .nsewdrag")
    cells.scroll_into_view_if_needed()
    cells.hover(force=True)  # the middle of three classes
    middle = sorted(markup)[1]
    assert f"{middle} read as {middle}" in page.locator(".hovertext").text_content()
