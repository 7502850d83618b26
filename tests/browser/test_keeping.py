"""A served page's work outlasts a reload and a lost connection, and nobody else can open it."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import CUTTABLE, Bench


@pytest.fixture
def working(context, visit, hiring):
    """A page with an upload, a changed role and one labelled pair."""
    context.add_init_script(CUTTABLE)
    bench = visit()
    bench.upload(hiring)
    bench.pick("Protected attributes", "region")
    bench.tab("Pairs")
    label(bench, 1)
    return bench


def label(bench, count):
    bench.page.get_by_role("button", name=re.compile("^Comparable")).click()
    expect(bench.lead).to_contain_text(f"{count} comparable")


def expect_the_work(bench, pairs):
    expect(bench.page.locator(".source")).to_have_text("hiring.csv")
    expect(bench.page.locator(".choices__list--multiple .choices__item", has_text="region")).to_be_visible()
    expect(bench.page.locator(".bk-tab.bk-active").first).to_have_text("Pairs")
    expect(bench.lead).to_contain_text(f"{pairs} comparable")


def test_work_outlasts_a_reload_and_a_cut_and_two_tabs_keep_their_own(working, context):
    page, asked = working.page, []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    expect_the_work(working, 1)
    assert asked == ["beforeunload"]  # the label is not saved

    second = Bench(context.new_page()).open(page.url)
    expect_the_work(second, 1)
    second.example("german")
    expect(second.page.get_by_text("not saved 1 labelled pair of hiring.csv")).to_be_visible()
    second.page.close()

    label(working, 2)
    context.set_offline(True)
    page.evaluate("cut()")
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    with page.expect_navigation():
        context.set_offline(False)
    expect_the_work(working, 2)
    label(working, 3)
    assert len(asked) == 1


def test_a_copied_link_shows_nothing_and_forgotten_work_is_gone(working, served, context, other_context):
    link, cookies = working.page.url, context.cookies()
    assert cookies[0]["value"] not in link
    stranger, sent = other_context.new_page(), []
    stranger.on("websocket", lambda socket: socket.on("framereceived", lambda frame: sent.append(str(frame))))
    Bench(stranger).open(link)
    expect(stranger.get_by_text("The work at this link is not here")).to_be_visible()
    expect(stranger.locator(".source")).to_have_text("adult")
    assert sent
    assert not any("hiring" in frame for frame in sent)

    working.page.close()
    bench = Bench(context.new_page()).open(served)
    bench.page.get_by_role("link", name="Continue your work on hiring.csv").click()
    expect_the_work(bench, 1)
    bench.page.get_by_role("button", name="Forget my data").click()
    expect(bench.page.get_by_text("You have not saved 1 labelled pair.")).to_be_visible()
    bench.page.get_by_role("button", name="Forget it all").click()
    expect(bench.page.locator(".source")).to_have_text("adult")
    context.add_cookies(cookies)
    expect(bench.open(link).page.get_by_text("The work at this link is not here")).to_be_visible()
    expect(bench.page.get_by_role("link", name="Continue")).to_have_count(0)
