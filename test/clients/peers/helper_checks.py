"""Checks the Python helper's timing on a clock of our own, against the origin of startPrivateOrigin."""

import asyncio
import logging
import os
import shutil
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import httpx
from chokepoint_auth import Chokepoint, ExchangeError, explain
from mcp import McpError
from mcp.types import ErrorData

logging.disable()


class HelperTest(unittest.TestCase):
    def setUp(self):
        self.now, self.subject, self.exchanges = 1_000_000, "300", 0
        clock = self.enterContext(mock.patch("chokepoint_auth.time"))
        clock.time = lambda: self.now
        original = Path(os.environ["CHOKEPOINT_KEY"])
        copy = shutil.copytree(original.parent, self.enterContext(tempfile.TemporaryDirectory()), dirs_exist_ok=True)
        self.key_file = Path(copy, original.name)
        self.chokepoint = Chokepoint(self.key_file, lambda: self.person_token())

    def person_token(self):
        self.exchanges += 1
        return self.subject + "\n"

    def token_after(self, seconds):
        self.now += seconds
        return self.chokepoint.token()

    def test_refreshes_early_whatever_the_life(self):
        for life, refresh_after in [(300, 240), (60, 30), (4, 2)]:
            self.subject = str(life)
            first = self.token_after(1000)
            self.assertEqual(first, self.token_after(refresh_after - 1))
            self.assertNotEqual(first, self.token_after(1))

    def test_lasts_an_hour_on_few_exchanges(self):
        for _ in range(3600):
            self.token_after(1)
        self.assertEqual(15, self.exchanges)

    def test_threads_and_tasks_share_one_exchange(self):
        async def tasks():
            flows = [self.chokepoint.async_auth_flow(httpx.Request("GET", url)) for _ in range(20)]
            return {request.headers["Authorization"] for request in await asyncio.gather(*map(anext, flows))}

        url = self.chokepoint.url("issues")
        with ThreadPoolExecutor(20) as pool:
            threads = pool.map(self.chokepoint.headers, range(20))
            seen = asyncio.run(tasks()) | {headers["Authorization"] for headers in threads}
        self.assertEqual((1, 1), (len(seen), self.exchanges))

    def test_a_slow_refresh_holds_up_nobody(self):
        first, began, finish = self.token_after(0), threading.Event(), threading.Event()
        self.person_token = lambda: (began.set(), finish.wait(60), "300")[-1]
        with ThreadPoolExecutor() as pool:
            refreshed = pool.submit(self.token_after, 250)
            began.wait()
            self.assertEqual(first, self.chokepoint.token())
            finish.set()
        self.assertNotEqual(first, refreshed.result())

    def test_rides_out_an_outage_until_the_token_expires(self):
        first, self.subject = self.token_after(0), "down"
        self.assertEqual({first}, {self.token_after(250), self.token_after(1), self.token_after(48)})
        self.assertEqual(3, self.exchanges)
        with self.assertRaisesRegex(ExchangeError, r"^Temporarily unavailable\. Reference a{12}\.$"):
            self.token_after(1)
        self.assertEqual(6, self.exchanges)
        self.subject = "300"
        self.assertNotEqual(first, self.token_after(0))

    def test_follows_the_key_file(self):
        first, text = self.token_after(0), self.key_file.read_text()
        self.key_file.unlink()
        self.assertEqual(first, self.token_after(0))
        for encoding in ["utf-8-sig", "utf-16"]:
            self.key_file.write_text(text, encoding)
            os.utime(self.key_file, (0, len(encoding)))
            previous, first = first, self.token_after(0)
            self.assertNotEqual(previous, first)

    def test_retries_a_401_once_and_only_at_the_origin(self):
        sent = []
        transport = httpx.MockTransport(lambda r: sent.append(r.headers["Authorization"]) or httpx.Response(401))
        url = self.chokepoint.url("payments/issues")
        httpx.Client(auth=self.chokepoint, transport=transport).post(url, json={})
        asyncio.run(httpx.AsyncClient(auth=self.chokepoint, transport=transport).post(url, json={}))
        self.assertEqual((4, 3), (len(sent), len(set(sent))))
        with self.assertRaisesRegex(ValueError, "gets no token"):
            httpx.Client(auth=self.chokepoint, transport=transport).get("https://elsewhere.invalid/")

    def test_leaves_a_given_authorization_alone(self):
        self.assertIs(self.chokepoint, self.chokepoint.http_client(headers=None, timeout=None, auth=None).auth)
        self.assertIsNone(self.chokepoint.http_client(headers={"authorization": "Bearer of-bob"}).auth)

    def test_answers_refusals_and_nothing_else(self):
        def intercept(error):
            return asyncio.run(self.chokepoint.interceptor("request", mock.AsyncMock(side_effect=error)))

        denial = McpError(ErrorData(code=-31001, message="Access denied. Reference bbbbbbbbbbbb."))
        result = intercept(ExceptionGroup("session", [ExceptionGroup("transport", [denial])]))  # noqa: F821
        self.assertTrue(result.isError)
        self.assertEqual(explain(denial), result.content[0].text)
        with self.assertRaises(McpError):
            intercept(McpError(ErrorData(code=-32602, message="Invalid params")))
        self.subject, self.now = "refuse", self.now + 300
        self.assertRegex(intercept(AssertionError()).content[0].text, r"^Access denied\. Reference a{12}\. Do not")


unittest.main()
