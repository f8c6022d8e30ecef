"""The page's requests, made without a browser or a socket."""

import csv
import io
import time
from contextlib import contextmanager

from hastcw.review.review import opened
from hastcw.review.server import application


def read_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


class Client:
    def __init__(self, review):
        self.review, self.http = review, application(review).test_client()

    def get(self, address, **query):
        response = self.http.get(address, query_string=query)
        assert response.status_code == 200, response.json
        return response.json

    def post(self, address, **body):
        return self.http.post(address, json=body).json

    def upload(self, address, name, content, **form):
        content = content.encode() if isinstance(content, str) else content
        return self.http.post(address, data={"file": (io.BytesIO(content), name), **form}).json

    def settled(self):
        """The state, once the model has nothing to do."""
        while (state := self.get("/state"))["work"]:
            time.sleep(0.01)
        assert not state["fault"], state["fault"]
        return state

    def add(self, *texts):
        self.post("/texts", texts=texts)
        return self.settled()

    def decide(self, row, *labels):
        return self.post("/decisions", row=row, labels=labels, replaces=self.get(f"/rows/{row}")["decision"])

    def learn(self):
        assert self.post("/learn") is None
        return self.settled()

    def column(self, heading):
        """Of the table that is downloaded."""
        self.settled()
        return [row[heading] for row in read_rows(self.http.get("/table.csv").data)]


@contextmanager
def reviewing(run, folder):
    with opened(run, folder) as review:
        client = Client(review)
        client.settled()
        yield client
