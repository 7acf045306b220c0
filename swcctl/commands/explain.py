import asyncio
from typing import Annotated, Literal

from typer import Argument, Option

from controllers.explain.explanation import explain
from swcctl.flags import Flags, with_flags
from swcctl.lookup import Finder
from swcctl.render.documents import print_json
from swcctl.render.explanation_json import explanation_json
from swcctl.render.logs import log_as_tool
from swcctl.session import open_session
from swcctl.spelling import Spelling

EXAMPLES = """
swcctl explain relaystatus/foo
swcctl explain relaystatus foo -f manifests/ --offline -o json
"""


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str], Argument(metavar="OBJECT", help="kind/name, or kind name.")],
    output: Annotated[
        Literal["text", "json"], Option("-o", "--output", help="The form of the answer.")
    ] = "text",
) -> None:
    """Say why an object is in its state, from the reconciler's own reads. Never writes, anywhere."""
    log_as_tool()
    asyncio.run(_explain(flags, words, output))


async def _explain(flags: Flags, words: list[str], output: str) -> None:
    async with open_session(flags, sample=True) as session:
        explanation = await explain(session.engine, await Finder(session).one(words))
        spelling = Spelling(session)
        if output == "json":
            print_json(explanation_json(explanation, spelling))
        else:
            from swcctl.render.explanation import draw_explanation
            from swcctl.render.terminal import show

            show(draw_explanation(explanation, spelling))
