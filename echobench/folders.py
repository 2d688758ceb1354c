"""A folder of results that appears all at once."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from echobench.files import DRAFT_NAME_LENGTH, require_new_folder


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A draft to fill, which becomes `out` only once it is whole. `out` may be an empty folder."""
    require_new_folder(out)
    place = out.resolve()
    prefix = f"{place.name[:DRAFT_NAME_LENGTH]}."
    with tempfile.TemporaryDirectory(".draft", prefix, place.parent) as holder:
        draft = Path(holder, "files")
        draft.mkdir()
        yield draft
        if out.is_dir():
            # It is filled and not replaced, because a shell or a window may stand in it.
            for each in draft.iterdir():
                each.rename(out / each.name)
        else:
            draft.rename(out)
