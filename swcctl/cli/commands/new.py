from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swcctl.cli.project import project_files
from swcctl.model.errors import InputError

EXAMPLES = """
swcctl new web-cache
swcctl new backup --api storage.example.com/v1alpha1
"""


def command(
    name: Annotated[
        str,
        Argument(metavar="NAME", help="The new folder, which names the kind too: web-cache gives WebCache."),
    ],
    api: Annotated[str, Option(metavar="GROUP/VERSION", help="The kind's apiVersion.")] = "example.com/v1",
) -> None:
    """Start an operator project in ./NAME: a controller, its tests, and the manifests that deploy it."""
    files, folder = project_files(name, api), Path(name)
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{name} exists, and is not an empty folder; choose another name")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or name}: {error.strerror}") from error
    print(*(f"created {folder / path}" for path in sorted(files)), sep="\n")
    print(f"\nNext, run its tests, and then follow its README.md:\n  cd {name} && pytest")
