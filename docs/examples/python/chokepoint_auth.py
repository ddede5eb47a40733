"""Keeps an agent's calls through Chokepoint authorized for as long as its run lasts.

Copy this file into your agent. It needs httpx, pyjwt[crypto] and mcp 1.x.
"""

import asyncio
import functools
import json
import logging
import ssl
import threading
import time
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx
import jwt
from mcp import McpError
from mcp.types import CallToolResult, TextContent

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")

_log = logging.getLogger("chokepoint")
_EARLY_SECONDS = 60
_RETRY_SECONDS = 5
_EXCHANGE_ATTEMPTS = 3
_ADVICE = {
    -31001: "Do not repeat this call. Tell the user, and give them the reference and any link.",
    -31002: "Try again later. If the call changes something, check first whether it took effect.",
    -31003: "Wait before you call again.",
    -32042: "Give the user the link, and call again once they have used it.",
}


class ExchangeError(Exception):
    """The token service gave no token. The text holds the reference code, if there is one."""

    def __init__(self, message: str, *, temporary: bool) -> None:
        super().__init__(("Temporarily unavailable. " if temporary else "Access denied. ") + message)
        self.temporary = temporary


class _Token(NamedTuple):
    value: str = ""
    refresh_at: float = 0
    expires_at: float = 0
    key_saved_at: float = 0


class Chokepoint(httpx.Auth):
    """One agent acting for one person. Threads and tasks may share it; two people may not.

    person_token is called before each exchange, on any thread, and returns that person's current token.
    """

    def __init__(self, key_file: str | Path, person_token: Callable[[], str]) -> None:
        self._key_file = Path(key_file).absolute()
        self._person_token = person_token
        self._origin = _origin(httpx.URL(self._key()["token_endpoint"]))
        self._token = _Token()
        self._exchanging = threading.Lock()

    def url(self, server: str) -> str:
        """The MCP URL of "<namespace>/<name>", or of a name in the agent's own namespace."""
        key = self._key()
        name = server if "/" in server else f"{key['client_id'].partition('/')[0]}/{server}"
        servers: dict[str, str] = key["servers"] or {}
        if name not in servers:
            raise LookupError(f"{self._key_file} has no server {name}; it has: {', '.join(servers) or 'none'}")
        return servers[name]

    def token(self, rejected: str = "") -> str:
        """An access token, other than the rejected one. It blocks during an exchange."""
        held = self._token
        usable = held.value != rejected and time.time() < held.expires_at
        # While one caller refreshes early, the others go on with the token that they have.
        if (usable and self._is_fresh(held)) or not self._exchanging.acquire(blocking=not usable):
            return held.value
        try:
            if self._token.value == held.value:
                self._token = self._exchange(1 if usable else _EXCHANGE_ATTEMPTS)
        except Exception as error:
            if not usable:
                raise
            _log.warning("Could not refresh the access token yet: %s", error)
            self._token = held._replace(refresh_at=time.time() + _RETRY_SECONDS, key_saved_at=self._key_saved_at())
        finally:
            self._exchanging.release()
        return self._token.value

    def headers(self, context: object = None) -> dict[str, str]:
        """ADK's header_provider."""
        return {"Authorization": f"Bearer {self.token()}"}

    def http_client(
        self,
        headers: dict[str, str] | None = None,
        timeout: httpx.Timeout | None = None,
        auth: httpx.Auth | None = None,
    ) -> httpx.AsyncClient:
        """A client that trusts ca.crt and sends the token. It is also an httpx_client_factory."""
        if auth is None and "Authorization" not in httpx.Headers(headers):
            auth = self
        timeout = timeout or httpx.Timeout(30, read=None)  # A tool may be silent for long.
        return httpx.AsyncClient(headers=headers, timeout=timeout, auth=auth, verify=self._trust())

    async def answer(self, call: Callable[[], Awaitable[_Result]]) -> _Result | CallToolResult:
        """Makes a tool call. A refusal becomes an error result that a model can read."""
        try:
            # A failure here spares the session, which one inside its transport would end.
            await self._async_token()
            return await call()
        except Exception as error:
            if (text := explain(error)) is None:
                raise
            _log.warning("%s", text)
            return CallToolResult(content=[TextContent(type="text", text=text)], isError=True)

    async def interceptor(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Result]]
    ) -> _Result | CallToolResult:
        """answer, for the tool_interceptors of langchain-mcp-adapters."""
        return await self.answer(lambda: handler(request))

    def sync_auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        token = self.token()
        if (yield self._authorize(request, token)).status_code == 401:
            yield self._authorize(request, self.token(rejected=token))

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        token = await self._async_token()
        if (yield self._authorize(request, token)).status_code == 401:
            yield self._authorize(request, await asyncio.to_thread(self.token, token))

    async def _async_token(self) -> str:
        held = self._token
        return held.value if self._is_fresh(held) else await asyncio.to_thread(self.token)

    def _is_fresh(self, held: _Token) -> bool:
        # A token stops working with the key that obtained it, so a new key file calls for a new token.
        return time.time() < min(held.refresh_at, held.expires_at) and held.key_saved_at == self._key_saved_at()

    def _key_saved_at(self) -> float:
        try:
            return self._key_file.stat().st_mtime
        except FileNotFoundError:  # It is being replaced.
            return 0

    def _authorize(self, request: httpx.Request, token: str) -> httpx.Request:
        if _origin(request.url) != self._origin:
            raise ValueError(f"{request.url.host} is not the origin in {self._key_file}, so it gets no token")
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    def _key(self) -> dict[str, Any]:
        key: dict[str, Any] = json.loads(self._key_file.read_bytes())
        return key

    def _trust(self) -> ssl.SSLContext:
        ca = self._key_file.with_name("ca.crt")
        return _public_roots_and(ca.read_text("utf-8-sig").strip() if ca.exists() else "")

    def _exchange(self, attempts: int) -> _Token:
        try:
            return self._exchange_once()
        except ExchangeError as error:
            if not error.temporary or attempts == 1:
                raise
        time.sleep(2 ** (_EXCHANGE_ATTEMPTS - attempts))
        return self._exchange(attempts - 1)

    def _exchange_once(self) -> _Token:
        saved_at, key, person_token = self._key_saved_at(), self._key(), self._person_token().strip()
        now = int(time.time())
        claims = {"iss": key["client_id"], "sub": key["client_id"], "aud": key["token_endpoint"]}
        claims |= {"jti": str(uuid.uuid4()), "iat": now, "exp": now + 60}
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": person_token,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, jwt.PyJWK(key["private_key"]).key, "ES256", {"kid": key["kid"]}),
        }
        try:
            response = httpx.post(key["token_endpoint"], data=form, verify=self._trust(), timeout=30)
            body = response.json()
        except (httpx.TransportError, ValueError) as error:
            raise ExchangeError(f"No answer from the token service: {error}", temporary=True) from error
        if not response.is_success:
            cause = body.get("error_description") or f"HTTP {response.status_code}."
            raise ExchangeError(cause, temporary=response.status_code == 429 or response.is_server_error)
        # A token ends with the person's, so it may live only seconds.
        life = body["expires_in"]
        return _Token(body["access_token"], now + max(life - _EARLY_SECONDS, life / 2), now + life, saved_at)


def explain(error: BaseException) -> str | None:
    """What to tell a model about a refusal, or None if the error is something else."""
    if isinstance(error, ExchangeError):
        return f"{error} {_ADVICE[-31002 if error.temporary else -31001]}"
    if isinstance(error, McpError) and error.error.code in _ADVICE:
        return f"{error.error.message} {_ADVICE[error.error.code]}"
    # An error that leaves a session comes in an exception group.
    return next(filter(None, map(explain, getattr(error, "exceptions", ()))), None)


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


@functools.lru_cache(maxsize=4)
def _public_roots_and(ca: str) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    if ca:
        context.load_verify_locations(cadata=ca)
    return context
