"""Driving a screen through its widgets, by their labels, without a browser."""

import asyncio
import html
import io
import re
import threading
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import panel as pn

from fairlab.ui.jobs import Job


def words(markup):
    return " ".join(html.unescape(re.sub("<.*?>", " ", re.sub("</?abbr[^>]*>", "", markup))).split())


class Desk:
    """A screen on display, at these tabs. Without an event loop, each gesture waits for the jobs that it starts."""

    def __init__(self, screen, *tabs):
        self.screen, self.state, self.layout = screen, screen._state, screen.__panel__()
        self.open(*tabs)

    def open(self, *titles):
        for title in titles:
            tabs = [tabs for tabs in self.layout.select(pn.Tabs) if title in tabs._names][-1]
            tabs.active = tabs._names.index(title)

    @property
    def tabs(self):
        """The titles of the open tabs, from the outermost."""
        return [tabs._names[tabs.active] for tabs in self.layout.select(pn.Tabs)]

    def all(self, label):
        """The controls whose labels begin in this way."""
        return [part for part in self.layout.select() if str(getattr(part, "label", "")).startswith(label)]

    def __getitem__(self, label):
        found = self.all(label)
        return next((part for part in found if part.label == label), None) or found[0]

    def __setitem__(self, label, value):
        self[label].value = value

    def one(self, kind, place=0):
        return self.layout.select(kind)[place]

    def click(self, label):
        self[label].clicks += 1

    def drop(self, name, content, zone=0):
        chunk = {"name": name, "chunk": 1, "total_chunks": 1, "type": "", "data": content}
        self.one(pn.widgets.FileDropper, zone)._process_event(SimpleNamespace(event_name="upload_event", data=chunk))

    def upload(self, table, name="people.csv", **options):
        self.drop(name, table.to_csv(index=False, **options).encode())

    @property
    def search(self):
        return next(one for one in self.layout.select(pn.widgets.TextInput) if one.placeholder.startswith("Search"))

    def table(self, place=0):
        """What a long table holds, under its headings."""
        table = self.one(pn.widgets.Tabulator, place)
        return table.value.rename(columns={field: words(title) for field, title in table.titles.items()})

    def tap(self, row, place=0):
        self.one(pn.widgets.Tabulator, place)._on_click_callbacks[None][0](SimpleNamespace(row=row))

    def download(self, label):
        return self[label].callback().read().decode("utf-8-sig")

    def csv(self, label):
        return pd.read_csv(io.StringIO(self.download(label)))

    @property
    def markup(self):
        return " ".join(pane.object for pane in self.layout.select(pn.pane.HTML))

    @property
    def text(self):
        assert "failed unexpectedly" not in self.markup
        return words(self.markup)

    @property
    def plots(self):
        return [pane.object for pane in self.layout.select(pn.pane.HoloViews)]

    @property
    def spec(self):
        return self.screen.spec


def before_jobs_end(look):
    """What `look()` returns under an event loop, with every job that it starts held back until it has."""
    gate, start = threading.Event(), Job._start

    def held(job, compute, arguments):
        return start(job, lambda *inputs: gate.wait(30) and compute(*inputs), arguments)

    async def scenario():
        with mock.patch.object(Job, "_start", held):
            try:
                return look()
            finally:
                gate.set()

    return asyncio.run(scenario())
