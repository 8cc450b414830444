"""Cut a stream of text into blocks of whole records, in UTF-8."""

import codecs
from collections.abc import Iterator
from typing import IO

FIRST_BYTES, BLOCK_BYTES, LONGEST_LINE = 2**20, 2**23, 2**26


def _utf8_chunks(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """Plain ASCII says nothing of the encoding, so the first chunk that holds anything else decides it."""
    decoder, size = None, FIRST_BYTES
    while chunk := stream.read(size):
        size = BLOCK_BYTES
        if decoder is None and (encoding or not chunk.isascii()):
            import chardet

            chunk += stream.readline(size)
            found = chardet.detect(chunk, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(chunk))
            decoder = codecs.getincrementaldecoder(encoding or found["encoding"] or "utf-8")()
        yield chunk if decoder is None else decoder.decode(chunk).encode().removeprefix(codecs.BOM_UTF8)
    if decoder is not None:
        decoder.decode(b"", final=True)


def _end_of_records(text: bytes, quoted: bool) -> int:
    """After the last line end that is not inside quotes."""
    end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
    cut, quotes = end, text.count(b'"', 0, end) if quoted and b'"' in text else 0
    while quotes % 2:
        earlier = text.rfind(b"\n", 0, text.rfind(b'"', 0, cut)) + 1
        cut, quotes = earlier, quotes - text.count(b'"', earlier, cut)
    return cut or end


def text_blocks(stream: IO[bytes], encoding: str | None, quoted: bool) -> Iterator[bytes]:
    """Lines end in a line feed alone, whatever ended them in the file."""
    rest = b""
    for chunk in _utf8_chunks(stream, encoding):
        text = rest + chunk
        end = _end_of_records(text, quoted)
        if not end and len(text) > LONGEST_LINE:
            raise ValueError(f"it has a line of over {LONGEST_LINE // 2**20} MB, which is the limit")
        if end and len(text) >= FIRST_BYTES // 4:
            text, rest = text[:end], text[end:]
            yield _line_feeds(text)
        else:
            rest = text
    if rest:
        yield _line_feeds(rest)


def _line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
