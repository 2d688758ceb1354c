"""Pictures and pages, which may replace their own earlier versions and no other file.

Each carries a stamp: digests of the command, its source and the file's own bytes. So a photo, a
picture of another run, and a figure that someone has edited since are all told from it.
"""

import hashlib
import os
import re
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from echobench.errors import InputError
from echobench.files import check_picture, replacing, require_folder_of

STAMP = re.compile(rb"echobench ([0-9a-f]{32}) ([0-9a-f]{32})")
STAMP_WITHIN_BYTES = 256
"""Of the file's end."""
PNG_END_BYTES = 12


@dataclass(frozen=True)
class Source:
    """What a picture is made of. A run that is deleted and measured again counts as the same."""

    identity: str
    name: str
    neighbours: Callable[[], Iterable[str]] = tuple
    """The identities of those that may have had this name before, and are still there."""


@dataclass(frozen=True)
class Output:
    """A PNG, PDF, SVG or HTML file that `command` makes of `source`."""

    path: Path
    command: str
    source: Source
    kind: str = "a picture"

    def check(self) -> None:
        """Call this before the work, so that a refusal comes at once."""
        require_folder_of(self.path)
        if not self._may_write():
            raise InputError(
                f"{self.path} exists already and is not {self.kind} that `{self.command}` made of "
                "the same source, or it has been edited: choose another name, or delete it"
            )

    def or_numbered(self) -> "Output":
        """For a name that the user did not choose: NAME-2.png and so on, if NAME.png is taken."""
        path = self.path
        paths = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
        return next(filter(Output._may_write, (replace(self, path=each) for each in paths)))

    def write(self, content: bytes) -> None:
        self.check()
        with replacing(self.path) as draft:
            draft.write_bytes(self._stamped(content))

    @contextmanager
    def drawing(self) -> Iterator[Path]:
        """A path to draw to, for code that takes the format from the file's name."""
        with tempfile.TemporaryDirectory() as folder:
            sketch = Path(folder, f"sketch{self.path.suffix}")
            yield sketch
            self.write(sketch.read_bytes())

    def _may_write(self) -> bool:
        if not self.path.is_file():
            return not os.path.lexists(self.path)
        content = self.path.read_bytes()
        if not (stamp := STAMP.search(content[-STAMP_WITHIN_BYTES:])):
            return not content
        content = content.replace(_comment(content, stamp[0])[1], b"")
        by_identity, by_name = stamp.groups()
        if by_identity == self._digest(self.source.identity, content):
            return True
        return by_name == self._digest(self.source.name, content) and not any(
            by_identity == self._digest(other, content) for other in self.source.neighbours()
        )

    def _stamped(self, content: bytes) -> bytes:
        """With this output's stamp in place of any other."""
        if earlier := STAMP.search(content[-STAMP_WITHIN_BYTES:]):
            content = content.replace(_comment(content, earlier[0])[1], b"")
        digests = (self._digest(each, content) for each in (self.source.identity, self.source.name))
        place, comment = _comment(content, b" ".join([b"echobench", *digests]))
        return content[:place] + comment + content[place:]

    def _digest(self, source: str, content: bytes) -> bytes:
        digest = hashlib.sha256(os.fsencode(f"{self.command}\n{source}\n") + content)
        return digest.hexdigest()[:32].encode()


def checked_picture(png: str | Path, command: str, source: Source) -> Output:
    check_picture(Path(png))
    output = Output(Path(png), command, source)
    output.check()
    return output


def _comment(content: bytes, text: bytes) -> tuple[int, bytes]:
    """Where this kind of file can take a comment, and the comment."""
    if content.startswith(b"\x89PNG"):
        data = b"Comment\0" + text
        checksum = zlib.crc32(b"tEXt" + data)
        chunk = struct.pack(">I", len(data)) + b"tEXt" + data + struct.pack(">I", checksum)
        return len(content) - PNG_END_BYTES, chunk
    if content.startswith(b"%PDF"):
        # Anywhere earlier, it would shift the objects that the file's table points to.
        return content.rfind(b"startxref"), b"%" + text + b"\n"
    return len(content), b"<!-- " + text + b" -->\n"


def png_bytes(draw: Callable[[Path], object]) -> bytes:
    """What `draw` would save."""
    with tempfile.TemporaryDirectory() as folder:
        draw(png := Path(folder, "picture.png"))
        return png.read_bytes()
