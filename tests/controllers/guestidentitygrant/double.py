"""A double of OpenBao's handshake, certificate login and tokens, for the tests that always run."""

import asyncio
import json
import ssl
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from swcctl.controllers.guestidentitygrant.settings import Server
from tests.support.certificates import Authority

LOGIN, LOGOUT, CAPABILITIES = "auth/cert/login", "auth/token/revoke-self", "sys/capabilities-self"
DENIED = 403, {"errors": ["permission denied"]}


class BaoDouble:
    """It holds no roles. Its tokens expire by `now`, which a test moves."""

    def __init__(self, folder):
        self.folder, self.authority = folder, Authority()
        self.ca_file = folder / "ca.pem"
        self.ca_file.write_text(self.authority.certificate)
        self.client_cert, self.client_key = self.authority.client("first").save(folder, "client")
        self.now, self.ttl = 0, 900
        self.expiries = {}
        """By token, for those that are not revoked."""
        self.answers = {}
        """By path, a status and a body to give in place of the usual ones."""
        self.asked, self.statuses = Counter(), Counter()
        self.last_client = self.last_login = None
        self.present(self.authority.server())

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.double, self._server.handle_error = self, lambda *_: None
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def present(self, pair):
        """Use this server certificate for new connections."""
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=self.authority.certificate)
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.context.load_cert_chain(*pair.save(self.folder, "server"))

    def server(self, **table):
        files = {"ca_file": self.ca_file, "client_cert": self.client_cert, "client_key": self.client_key}
        return Server(**{"address": self.url, **files, "timeout": 40, **table})

    def live_tokens(self):
        return {token for token, expiry in self.expiries.items() if self.now < expiry}

    def answer(self, path, token, body):
        self.asked[path] += 1
        if path in self.answers:
            return self.answers[path]
        if path.endswith("/login"):
            self.last_login, token = (path, body), f"token-{self.asked[path]}"
            self.expiries[token] = self.now + self.ttl
            return 200, {"auth": {"client_token": token, "lease_duration": self.ttl}}
        if token not in self.live_tokens():
            return DENIED
        if path == LOGOUT:
            del self.expiries[token]
        if path == CAPABILITIES:
            return 200, {"data": {each: ["root"] for each in body["paths"]}}
        return 200, {"data": {}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.request = self.server.double.context.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def do_GET(self):
        double = self.server.double
        double.last_client = self.request.getpeercert()["subject"][0][0][1]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.removeprefix("/v1/").partition("?")[0]
        status, answer = double.answer(path, self.headers["X-Vault-Token"], body)
        double.statuses[status] += 1
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


async def many_reads(client):
    """More requests than are sent at once. Returns the errors."""
    outcomes = await asyncio.gather(*(client.role_names() for _ in range(12)), return_exceptions=True)
    return [each for each in outcomes if isinstance(each, BaseException)]
