import asyncio
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import typer
from rich.text import Text
from typer import Option

from swcctl.cli.exit_codes import Exit
from swcctl.diagnose.explain import Explanation, explain
from swcctl.drive import fixing
from swcctl.drive.outcomes import faults_of, has_recovered
from swcctl.drive.proposals import Proposal, apply
from swcctl.drive.remedies import Refusal
from swcctl.model.errors import InputError
from swcctl.model.objects import REDACTED
from swcctl.render.documents import print_yaml
from swcctl.render.explanation import draw_answer, draw_cause, draw_sections
from swcctl.render.findings import Printed, draw_steps
from swcctl.render.inert import inert
from swcctl.render.logs import log_as_tool
from swcctl.render.proposal import draw_kept, draw_proposal, draw_question
from swcctl.render.terminal import show, text
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags, Logs, OneObject, seconds, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import Session, open_session

EXAMPLES = """
swcctl fix deployment/web -n shop
swcctl fix service/search -n shop --yes --timeout 1m
swcctl fix deployment/web -n shop -o patch
"""


@dataclass(frozen=True)
class _Choices:
    yes: bool
    dry_run: bool
    timeout: str


@with_flags
def command(
    flags: Flags,
    words: OneObject,
    yes: Annotated[bool, Option("-y", "--yes", help="Do not ask, if the remedy is a sure one.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the change, and write nothing.")] = False,
    output: Annotated[
        Literal["text", "patch"], Option("-o", "--output", help="With patch, print only a patch to commit.")
    ] = "text",
    timeout: Annotated[
        str, Option(metavar="DURATION", help="How long to wait for it to recover. 0 waits for ever.")
    ] = "2m",
    logs: Logs = "suspects",
) -> None:
    """Mend the cause of an object's trouble: show the change, ask, apply it, and wait for recovery.

    It prints the command that undoes the change. It writes nothing that GitOps, Helm or an operator would
    undo, and loosens no protection. It exits 1 if there is no sure remedy, or the object does not recover.
    """
    log_as_tool()
    seconds("--timeout", timeout)
    if flags.filename or flags.kustomize or flags.overlay:
        raise InputError("`fix` mends a cluster, and never a file; `explain` gives the step for files")

    async def fix() -> bool:
        async with open_session(flags, logs=logs) as session:
            explanation = await explain(session.engine, await Finder(session).one(words))
            if output == "patch":
                return await _print_patch(session, explanation)
            return await _fix(session, explanation, _Choices(yes, dry_run, timeout))

    try:
        is_done = asyncio.run(fix())
    except Refusal as refusal:
        print(f"Nothing was written: {inert(str(refusal))}.", file=sys.stderr)
        is_done = False
    if not is_done:
        raise typer.Exit(Exit.UNHEALTHY)


async def _print_patch(session: Session, explanation: Explanation) -> bool:
    if faults_of(explanation):
        proposal = (await fixing.fix_for(session, explanation)).proposal
        if proposal.patch is None:
            raise Refusal(f"the remedy is no patch. {proposal.remedy.text}")
        if REDACTED in str(proposal.patch):  # Applied, it would put that word in the credential's place.
            raise Refusal("the patch would hold a credential; --dry-run shows the rest of the change")
        if proposal.remedy.doubt:
            print(inert(f"This is not sure to help: {proposal.remedy.doubt}."), file=sys.stderr)
        print_yaml(proposal.patch)
    return True


async def _fix(session: Session, explanation: Explanation, choices: _Choices) -> bool:
    command_lines, verdict = CommandLines(session), explanation.verdict
    if not faults_of(explanation):
        show(text(f"Nothing is wrong with {explanation.obj.key.in_full}. It is {verdict.health}."))
        return True
    try:
        fix = await fixing.fix_for(session, explanation)
    except Refusal:
        show(draw_answer(explanation, command_lines, Printed()), text())
        raise
    proposal = fix.proposal
    show(*draw_cause(explanation, fix.root), *draw_sections({"Remedy": draw_proposal(proposal)}), text())
    if proposal.keeper:
        show(*draw_kept(proposal))
        return False
    if choices.dry_run:
        show(text("The server would accept it. This was a dry run, so nothing was written."))
        return True
    _confirm(session, proposal, choices.yes)
    await apply(session, proposal)
    # Before the wait, so that it is there after Ctrl-C too.
    show(text(("Done.", "bold")), *draw_steps([proposal.remedy.undo], command_lines), text())
    show(text(("Waiting for it to recover…", "dim")))
    try:
        latest = await fixing.after(session, explanation, fix, seconds("--timeout", choices.timeout))
    except Refusal as gone:
        show(text(f"{gone}."))
        return False
    show(_outcome(latest, command_lines))
    return has_recovered(latest)


def _confirm(session: Session, proposal: Proposal, yes: bool) -> None:
    doubt = proposal.remedy.doubt
    if yes and not doubt:
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal(f"{doubt}, so it must be confirmed at a terminal" if doubt else _NO_TERMINAL)
    try:
        is_confirmed = typer.confirm(draw_question(proposal, session.world.description).plain)
    except typer.Abort:
        is_confirmed = False
    if not is_confirmed:
        raise Refusal("you declined")


_NO_TERMINAL = "there is no terminal to ask at; pass --yes"


def _outcome(latest: Explanation, command_lines: CommandLines) -> Text:
    name = latest.obj.key.in_full
    if has_recovered(latest):
        return text((f"✓ {name} has recovered.", "bold green"))
    head = text((f"{name} has not recovered. This is how it stands:", "bold red"))
    return Text("\n").join([head, text(), draw_answer(latest, command_lines, Printed())])
