import re

import pytest

from topicseg import render, segment_text

HTML_TEXT = "</span><script>document.title='hacked'</script><img src=x> &amp; \"so\"."
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
// `content-visibility: auto` defers the layout of a section until a frame is drawn.
all("section").forEach(element => { element.style.contentVisibility = "visible"; });
const row = document.querySelector("section p");
document.body.textContent = JSON.stringify({
  titles: all("h1").map(element => element.textContent),
  units: all("section").map(element => element.querySelectorAll("p").length),
  last: all("section p").at(-1).textContent,
  injected: all("img, script").length - 1,
  colors: Object.fromEntries(
    all("mark").map(element => [element.textContent, getComputedStyle(element).backgroundColor])),
  targets: all("nav a").map(link => all("section").indexOf(all(link.getAttribute("href"))[0])),
  curve: document.querySelector("polyline").getBoundingClientRect().height,
  gutter: row.firstChild.getBoundingClientRect().left - row.getBoundingClientRect().left,
  outline: getComputedStyle(row, "::before").clipPath,
  overflow: document.documentElement.scrollWidth - innerWidth,
});
</script>"""


@pytest.mark.slow
def test_render_html_displays_correctly_in_browser(cats, banks, run_in_browser):
    results = [
        segment_text(f"{cats} " * 10 + f"{banks} " * 10, "f06", id="first"),
        segment_text("x" * 500 + f" {HTML_TEXT}", "none", unit="line", id=HTML_TEXT),
    ]
    observed = run_in_browser(render(results, "html"), PROBE)
    assert observed["titles"] == ["first", HTML_TEXT]
    assert observed["units"] == [10, 10, 1]
    assert observed["last"].endswith(HTML_TEXT)
    assert observed["injected"] == 0
    assert observed["colors"]["cat"] == observed["colors"]["chased"] != observed["colors"]["bank"]
    assert observed["targets"] == [0, 1, 2]
    assert observed["curve"] > 20
    assert observed["gutter"] > 50
    assert observed["outline"].startswith("polygon")
    assert observed["overflow"] <= 0


def test_render_html_references_no_external_resource(cats):
    page = render(segment_text(cats), "html")
    assert not re.search(r'src=|url\(|@import|<script|<link|href="(?!#)', page)


def test_render_html_highlights_only_terms_in_unspaced_text():
    page = render(segment_text("小猫喜欢在温暖的阳光下睡觉。", "none"), "html")
    marked_words = re.findall("<mark[^>]*>([^<]*)</mark>", page)
    assert marked_words == ["小猫喜欢", "温暖", "阳光", "睡觉"]  # the first is two terms
