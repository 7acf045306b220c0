"""uvicorn's httptools protocol, mended to serve a request whose offer of an upgrade is declined.

The parser takes all that follows such a request's head for another protocol, its body included. Java's
HttpClient and `curl --http2` offer h2c. So the head is parsed again without the offer, which costs other
requests nothing.
"""

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DecliningUpgrades(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                return self.parser.feed_data(data)
            except HttpParserError:
                return self.send_400_response("The request is not valid HTTP/1.1.")
            except HttpParserUpgrade as upgrade:
                if super()._should_upgrade():
                    return self.handle_websocket_upgrade()
                if self.parser.get_method() == b"CONNECT":
                    return self.send_400_response("CONNECT is not served.")
                data = self._head_without_offer() + data[upgrade.args[0] :]
                self.parser = HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own.

    def _should_upgrade(self) -> bool:
        """Asked only of a request that offers an upgrade. True keeps it from the app on its first parse."""
        return True

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        fields = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([start, *fields, b"", b""])
