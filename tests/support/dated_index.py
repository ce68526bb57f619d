"""An index that gives upload dates (PEP 700), as the large public ones do."""

import functools
import json

from tests.support.index import Index, _Handler


class _DatedHandler(_Handler):
    def do_GET(self):
        name = self.path.strip("/")
        dated = self.server.dates.get(name)
        if not dated or not self.server.gives_dates:
            super().do_GET()
            return
        files = [
            {"filename": file, "url": file, "hashes": {}, "upload-time": f"{day}T12:00:00Z"}
            for file, day in dated.items()
        ]
        body = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class DatedIndex(Index):
    def __init__(self, folder):
        super().__init__(folder)
        self._server.dates, self._server.gives_dates = {}, True
        self._server.RequestHandlerClass = functools.partial(_DatedHandler, directory=str(folder))

    def release(self, name, version, day, code="", requires=(), module=None):
        """A package of one module with this code."""
        files = {f"{module or name.replace('-', '_')}/__init__.py": code}
        self.date(name, self.add(name, version, files, requires).name, day)

    def date(self, name, file, day):
        self._server.dates.setdefault(name, {})[file] = day

    def forget_dates(self):
        self._server.gives_dates = False
