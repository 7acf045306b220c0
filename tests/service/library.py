"""A controller for `--load`, whose status has fields within a list and within a map."""

from swcctl import sdk


class Shelf(sdk.Fields):
    label: str = ""
    books: int = 0


class LibraryStatus(sdk.Fields):
    shelves: tuple[Shelf, ...] = ()
    by_room: dict[str, Shelf] | None = None


class Library(sdk.Resource, api="example.com/v1"):
    status: LibraryStatus


@sdk.controller(Library)
def reconcile(ctx: sdk.Context, library: Library) -> sdk.Result:
    return sdk.ready()
