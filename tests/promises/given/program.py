"""A user's program, which uses all of `swcctl.handlers`."""

import json

from swcctl import handlers

PDS = {"kind": "Pds", "name": "main"}


async def greet(scope, receive, send):
    if scope["type"] != "http":
        return
    target = handlers.caller(scope)
    answer = {name: getattr(target, name) for name in ("group", "kind", "name", "workspace")}
    answer |= {"path": scope["path"], "root_path": scope["root_path"]}
    if scope["method"] == "DELETE":
        answer["removed"] = [handlers.remove(**PDS), handlers.remove(**PDS, handler="http", workspace="root")]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": json.dumps(answer).encode()})


if __name__ == "__main__":
    handlers.register(greet, **PDS, handler="http", workspace="root")
    handlers.main()
