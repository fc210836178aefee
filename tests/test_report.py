import os
import shutil

import numpy as np
import pytest

import krein
from krein_flows import Job
from krein_flows.labels import Labels
from krein_flows.report.page import report_html
from krein_flows.study import Study
from support import succeed, waves, write_table

pytestmark = pytest.mark.usefixtures("prefect_server")

MARKUP = "</script><b id=loose>"


@pytest.fixture(scope="module")
def run(prefect_server, tmp_path_factory):
    folder, (series, numbers) = tmp_path_factory.mktemp("report"), waves(90)
    labels = np.array(["oak", "=1+1", MARKUP])[numbers]
    table = write_table(folder / "waves.csv", series, labels, prefix=MARKUP)
    return folder / "out", succeed("run", table, "--metric", "dtw", "--out", folder / "out")


@pytest.fixture(scope="module")
def page(run):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are absent")
    options = webdriver.ChromeOptions()
    flags = ["headless", "window-size=1000,900", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):  # its sandbox refuses root
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get((run[0] / "report.html").as_uri())
        yield browser


@pytest.mark.slow
def test_the_page_opens_with_the_verdict_and_keeps_text_as_text(page, run):
    summary, verdict = run[1], page.find_element("id", "verdict").text
    assert f"{100 * summary['diagnosis']['nef']:.3g}% of the spectrum" in verdict
    assert f"is {summary['test_error']:.4g}; that of 1-NN is" in verdict
    assert [heading.text for heading in page.find_elements("tag name", "h2")][:4] == [
        "Spectrum",
        "Embedding",
        "Prototypes",
        "Confusion matrix",
    ]
    assert all(MARKUP in page.find_element("id", part).text for part in ("legend", "confusion"))
    assert not page.find_elements("id", "loose")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.get_log("browser") == []


@pytest.mark.slow
def test_pointing_shows_the_right_id_also_after_zooming(page, run):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    canvas = page.find_element("id", "scatter")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    embedding = krein.load_model(run[0] / "embedding.zarr")
    points = embedding.embedding_[:, np.argsort(-np.abs(embedding.eigenvalues_))[:2]]
    chosen = points[:, 0].argmax()
    shares = (points[chosen] - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5
    x, y = (shares / 1.12 * [canvas.size["width"], -canvas.size["height"]]).astype(int).tolist()
    pictures = []
    for scroll in (0, -600):
        actions = ActionChains(page).move_to_element_with_offset(canvas, x, y)
        actions.scroll_from_origin(ScrollOrigin.from_element(canvas, x, y), 0, scroll).perform()
        assert page.find_element("id", "tip").text.split("\n")[0] == f"{MARKUP}{chosen}"
        pictures.append(page.execute_script("return arguments[0].toDataURL()", canvas))
    assert pictures[0] != pictures[1]


@pytest.mark.parametrize("stem", ["s", "\N{CACTUS}" * 70])
def test_the_page_stays_under_5_mb_at_a_million_objects(run, stem):
    summary, count = run[1], 1_000_000 if stem == "s" else 30_000
    points = np.random.default_rng(0).random((count, 20), np.float32)
    matrix = krein.pairwise(points, ids=[f"{stem}{at}" for at in range(count)])
    labels = Labels.of(np.arange(count) % 500)
    study = Study(Job(input="in", out="out"), 0, matrix, labels, np.arange(0))
    html = report_html(summary | {"n_objects": count}, study, points, np.arange(2000))
    assert "of the objects are shown" in html
    assert len(html.encode()) < 5e6
