import asyncio
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Annotated, Literal, NamedTuple

import typer
from typer import Argument, Option

from swcctl.cli.exit_codes import Exit
from swcctl.diagnose.listing import Progress
from swcctl.model.errors import InputError, Unavailable, WorldError, did_you_mean
from swcctl.model.verdicts import Health
from swcctl.render.logs import log_as_tool
from swcctl.render.progress import showing_progress
from swcctl.render.triages import Answer, Unanswered, print_triage, print_triages
from swcctl.runtime.options import LogPolicy
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import FailOn, Flags, Logs, healths, with_flags
from swcctl.session.judging import judged_if_any
from swcctl.session.session import Session, open_session
from swcctl.worlds.kubernetes.kubeconfig import context_names

EXAMPLES = """
swcctl triage
swcctl triage deployments certificates -n shop
swcctl triage -f dump.yaml -o json --fail-on failed,blocked
swcctl triage --all-contexts -o markdown
"""
_LONGEST_CONNECTING = 8.0
"""Seconds allowed for connecting to each of several contexts."""


class _Question(NamedTuple):
    names: list[str]
    logs: LogPolicy
    output: str
    failing: frozenset[Health]


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str] | None, Argument(metavar="[KIND]...", help="Default: every kind.")] = None,
    output: Annotated[
        Literal["text", "json", "markdown"], Option("-o", "--output", help="The form of the answer.")
    ] = "text",
    fail_on: FailOn = "never",
    logs: Logs = "suspects",
    watch: Annotated[
        bool, Option("-w", "--watch", help="Print a line when a finding begins, and when it ends.")
    ] = False,
    contexts: Annotated[
        list[str] | None, Option("--context", metavar="NAME", help="The kubeconfig context. Repeatable.")
    ] = None,
    all_contexts: Annotated[
        bool, Option("--all-contexts", help="Cover each context of the kubeconfig.")
    ] = False,
) -> None:
    """Judge every object, in all namespaces unless told, and group those that are not ready by root cause.

    The most urgent cause comes first. It never writes, and reads Secrets as metadata only.
    If there is nothing to judge, it exits 2.
    """
    log_as_tool()
    if named := next((word for word in words or () if "/" in word), None):
        raise InputError(f"triage takes kinds; for one object, use: swcctl explain {named}")
    names = [name for word in words or () for name in word.split(",")]
    question, chosen = (
        _Question(names, logs, output, healths("--fail-on", fail_on)),
        list(dict.fromkeys(contexts or ())),
    )
    several = _several(flags, chosen, all_contexts) if all_contexts or chosen[1:] else []
    flags = replace(flags, context=next(iter(chosen), None))
    if watch:
        _watch(several or [flags], question, are_several=bool(several))
    elif asyncio.run(_side_by_side(several, question) if several else _alone(flags, question)):
        raise typer.Exit(Exit.UNHEALTHY)


def _several(flags: Flags, chosen: list[str], all_contexts: bool) -> list[Flags]:
    if flags.filename or flags.kustomize or (chosen and all_contexts):
        raise InputError("give one of these: files, --context once or more, or --all-contexts")
    known = context_names(flags.kubeconfig)
    for name in chosen:
        if name not in known:
            raise InputError(f"the kubeconfig has no context {name}{did_you_mean(name, known)}")
    if not known:
        raise InputError("the kubeconfig has no context")
    return [replace(flags, context=name) for name in chosen or known]


async def _alone(flags: Flags, question: _Question) -> bool:
    """Triage one world, and return whether it fails the gate.

    Returning the triage would make `asyncio.run` take its repr.
    """
    progress = Progress("asking which kinds there are")
    async with open_session(flags, sample=True, logs=question.logs) as session:
        async with showing_progress(lambda: astuple(progress)):
            answer = await _answer(session, question, progress)
        print_triage(answer, question.output)
    return bool(question.failing & answer.triage.healths)


async def _side_by_side(several: Sequence[Flags], question: _Question) -> bool:
    async def ask(flags: Flags) -> Answer | Unanswered:
        try:
            async with (
                asyncio.timeout(_LONGEST_CONNECTING) as limit,
                open_session(flags, logs=question.logs) as session,
            ):
                limit.reschedule(None)
                return await _answer(session, question)
        except (InputError, WorldError, TimeoutError) as error:
            return Unanswered(flags.context or "", str(error) or f"no answer in {_LONGEST_CONNECTING:g} s")

    answers = await asyncio.gather(*map(ask, several))
    print_triages(answers, question.output)
    unanswered = [each.context for each in answers if isinstance(each, Unanswered)]
    if any(isinstance(each, Answer) and question.failing & each.triage.healths for each in answers):
        return True
    if unanswered and (question.failing or len(unanswered) == len(answers)):
        raise Unavailable(f"not read: context {', '.join(unanswered)}")
    return False


async def _answer(session: Session, question: _Question, progress: Progress | None = None) -> Answer:
    found = await judged_if_any(session, question.names, progress, is_gate=bool(question.failing))
    return Answer(session.flags.context or "", session.world.description, found, CommandLines(session))


def _watch(several: Sequence[Flags], question: _Question, *, are_several: bool) -> None:
    from swcctl.cli.stopping import until_stopped
    from swcctl.cli.watching import watch

    if question.failing or question.output == "markdown":
        raise InputError("--watch goes on until it is stopped, so it takes no --fail-on and no -o markdown")

    async def watch_each() -> None:
        as_json = question.output == "json"
        await asyncio.gather(
            *(
                watch(each, question.names, question.logs, as_json=as_json, is_one_of_many=are_several)
                for each in several
            )
        )

    asyncio.run(until_stopped(watch_each()))
