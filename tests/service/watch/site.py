"""A folder of logs and a watcher of it, which a test drives one round at a time."""

from contextlib import AbstractContextManager
from dataclasses import replace

import tocsin
from tocsin.service.watch.watcher import Watcher, WatchOptions
from tocsin.store import Query, Store


def told(cases):
    """All that the cases say, but for which files their records were in."""
    return {c.id: [replace(finding, pointers=()) for finding in c.timeline] for c in cases}


def scanned(path, *models, **options):
    result = tocsin.scan(path, model=list(models), **options)
    return told([*result.cases, *result.over_budget])


class Site(AbstractContextManager):
    def __init__(self, folder):
        self.logs, self.store = folder / "logs", folder / "cases.db"
        self.state = folder / "cases.db.watch"
        self.logs.mkdir()
        self.announced, self.said, self.watcher = [], [], None

    def start(self, *models, paths=None, **options):
        self.kill()
        named = {f"model-{place}": model for place, model in enumerate(models)}
        settings = WatchOptions(self.store, **options)
        given = paths or [self.logs], named, settings, self.announced.extend, self.said.append
        self.watcher = Watcher(*given)
        self.catch_up()

    def catch_up(self):
        while self.watcher.poll():
            pass

    def kill(self):
        """Nothing is saved."""
        if self.watcher:
            self.watcher.close()
        self.watcher = None

    def cases(self):
        with Store(self.store) as store:
            every = store.queue(Query(statuses=(), limit=None)).cases
            return [store.case(listed.id).whole for listed in every]

    def stored(self):
        return told(self.cases())

    def records(self):
        """How many have been scored."""
        return self.watcher.result().scored

    def __exit__(self, *_):
        self.kill()
