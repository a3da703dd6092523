import shutil

import pytest

import ernie_kit
from ernie_kit import sample

HOSTILE = '<img src=x onerror="alert(1)">&amp;'
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory, base):
    folder = tmp_path_factory.mktemp("report")
    names = sample.NAMES.read_text("utf-8").strip().split("\n")
    (folder / "names.tsv").write_text(
        "".join(f"{HOSTILE}{n}\t{name}\n" for n, name in enumerate(names)), "utf-8"
    )
    keys = {"fusion.layers": "released", "corpus.holdout": 0.2, "runtime.log_every": 1}
    options = {
        "base": base,
        "names": folder / "names.tsv",
        "steps": 15,
        "batch_tokens": 256,
        "overrides": keys,
    }
    return ernie_kit.pretrain("ernie-2", sample.CORPUS, folder / "<b>跑", **options)


def test_a_run_has_a_report_that_can_be_written_again_and_a_card_with_no_path(run, base):
    page = (run.folder / "report.html").read_text("utf-8")
    card = (run.model / "README.md").read_text("utf-8")
    assert ernie_kit.report(run.folder).read_text("utf-8") == page
    assert "<img" not in page and "<script" not in page and "&lt;img" in page
    assert "token-document" in card and base.name not in card and run.folder.name not in card


def test_in_a_browser_it_fetches_nothing_and_text_stays_text(run):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        requests = []
        faults = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", faults.append)
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto((run.folder / "report.html").as_uri())
        assert len(requests) == 1 and not faults and not page.locator("img, b").count()
        assert page.inner_text("h1") == "<b>跑" and HOSTILE in page.inner_text("body")
        assert {"Forgetting", "What is hidden", "Links", "Entity vectors"} <= set(
            page.locator("h2").all_inner_texts()
        )
        assert page.locator("line.stage").count() and page.locator("mark.entity").first.is_visible()
        assert "的" in "".join(page.locator(".sample").all_inner_texts())
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
