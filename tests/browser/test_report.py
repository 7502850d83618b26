import re
from dataclasses import replace

import pytest

import fairlab


def crowded():
    """Three attributes, long labels and a long note, all of which want room on page one."""
    table, spec = fairlab.load_example("loans", rows=1_500, bias=0.4)
    labels = {name: f"{name}, as the branch office wrote it down on the day of the application" for name in table}
    return fairlab.Analysis(table, replace(spec, labels=labels), note="We asked the lender for its files. " * 90)


@pytest.mark.parametrize("analysis", [lambda: fairlab.Analysis(*fairlab.load_example("german")), crowded])
def test_page_one_prints_on_one_sheet_from_a_file_with_the_network_off(context, tmp_path, analysis):
    analysis().report(tmp_path / "report.html")
    context.set_offline(True)
    page = context.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#page-one .bar").first.bounding_box()["width"] > 20
    page.add_style_tag(content=".page, .page ~ * { display: none; }")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
