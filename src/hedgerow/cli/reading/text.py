"""Cut a stream of text into blocks of whole records, in UTF-8."""

import codecs
from collections.abc import Iterator
from typing import IO

FIRST_BYTES, BLOCK_BYTES, LONGEST_LINE = 2**20, 2**23, 2**26
UNICODE = ["utf-8", "utf-8-sig", "utf-16"]


class Text:
    """Yields blocks whose lines end in a line feed alone. `earlier` is the encoding of a file from the same source."""

    def __init__(self, stream: IO[bytes], encoding: str | None, earlier: str | None, quoted: bool) -> None:
        self.stream, self.encoding, self.earlier, self.quoted = stream, encoding, earlier, quoted

    def _detect(self, chunk: bytes) -> str:
        import chardet

        is_legacy = self.earlier is not None and not self.earlier.lower().startswith("utf")
        found = chardet.detect(
            chunk,
            encoding_era=chardet.EncodingEra.ALL if is_legacy else chardet.EncodingEra.MODERN_WEB,
            include_encodings=[*UNICODE, str(self.earlier)] if is_legacy else None,
            max_bytes=len(chunk),
            no_match_encoding=None,
        )
        return found["encoding"] or "utf-8"

    def _utf8_chunks(self) -> Iterator[bytes]:
        """Plain ASCII says nothing of the encoding, so the first chunk that holds anything else decides it."""
        decoder, size = None, FIRST_BYTES
        while chunk := self.stream.read(size) + self.stream.readline(size):
            size = BLOCK_BYTES
            if decoder is None and (self.encoding or not chunk.isascii() or 0 in chunk[:2]):
                self.encoding = self.encoding or self._detect(chunk)
                decoder = codecs.getincrementaldecoder(self.encoding)()
            yield chunk if decoder is None else decoder.decode(chunk).encode().removeprefix(codecs.BOM_UTF8)
        if decoder is not None:
            decoder.decode(b"", final=True)

    def _end_of_records(self, text: bytes) -> int:
        """After the last line end that is not inside quotes."""
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        cut, quotes = end, text.count(b'"', 0, end) if self.quoted and b'"' in text else 0
        while quotes % 2:
            earlier = text.rfind(b"\n", 0, text.rfind(b'"', 0, cut)) + 1
            cut, quotes = earlier, quotes - text.count(b'"', earlier, cut)
        return cut if cut > end // 2 else end  # A quote that stays open for so long is an inch mark.

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        for chunk in self._utf8_chunks():
            rest += chunk
            end = self._end_of_records(rest)
            if not end and len(rest) > LONGEST_LINE:
                raise ValueError(f"it has a line of over {LONGEST_LINE // 2**20} MB, which is the limit")
            if end and len(rest) >= FIRST_BYTES // 4:
                block, rest = rest[:end], rest[end:]
                yield _line_feeds(block)
        if rest:
            yield _line_feeds(rest)


def _line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
