"""Writing MCAP so that every flush leaves a readable file, in memory that does not grow.

The library's own writer keeps each chunk's index until the end, which for two chunks a second is
tens of megabytes a day. This one lays out the library's records, and spools the index to disk.
"""

import shutil
import struct
import zlib
from tempfile import SpooledTemporaryFile
from typing import IO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

METADATA_NAME, METADATA_KEY, POLICY_NAME = "qrig", "header", "policy.npz"
MESSAGE_HEAD = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, logged, published
RECORD_HEAD = struct.Struct("<BQ")  # opcode, length

_CHANNEL = _SCHEMA = 1
_CHUNK_BYTES = 1 << 18
_INDEX_BYTES_IN_MEMORY = 1 << 18


def _encoded(*parts: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for part in parts:
        part.write(builder)
    return bytes(builder.end())


class Writer:
    """One recording. Unless `finish` is called, readers see it as incomplete."""

    def __init__(self, file: IO[bytes], header: str, schema: str, policy: bytes) -> None:
        self._file, self._offset = file, 0
        self._chunk = bytearray()
        self._entries: list[tuple[int, int]] = []  # time and place of each message in the chunk
        self._index = SpooledTemporaryFile(_INDEX_BYTES_IN_MEMORY)  # noqa: SIM115
        self._compressor = zstandard.ZstdCompressor()
        self._messages = self._chunks = self._first_ns = self._last_ns = 0

        layout = _encoded(
            records.Schema(_SCHEMA, schema.encode(), "jsonschema", "qrig.Tick"),
            records.Channel(_CHANNEL, "/tick", "json", {}, _SCHEMA),
        )
        self._write(MCAP0_MAGIC + _encoded(records.Header("", "qrig")) + layout)
        place = self._write(_encoded(records.Metadata(METADATA_NAME, {METADATA_KEY: header})))
        self._summary = layout + _encoded(records.MetadataIndex(*place, METADATA_NAME))
        self._attachments = int(bool(policy))
        if policy:
            labels = (POLICY_NAME, "application/zip")
            place = self._write(_encoded(records.Attachment(0, 0, *labels, policy)))
            self._summary += _encoded(records.AttachmentIndex(*place, 0, 0, len(policy), *labels))
        file.flush()

    def add(self, time_ns: int, tick: bytes) -> None:
        """Add one tick's JSON, at a time counted from 1970."""
        self._first_ns, self._last_ns = self._first_ns or time_ns, time_ns
        self._entries.append((time_ns, len(self._chunk)))
        length = MESSAGE_HEAD.size - RECORD_HEAD.size + len(tick)
        sequence = self._messages % 2**32
        self._chunk += MESSAGE_HEAD.pack(Opcode.MESSAGE, length, _CHANNEL, sequence, *[time_ns] * 2)
        self._chunk += tick
        self._messages += 1
        if len(self._chunk) >= _CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        """Hand every tick so far to the operating system, as one chunk."""
        if not self._entries:
            return
        data = self._compressor.compress(self._chunk)
        start, end, size = self._entries[0][0], self._last_ns, len(self._chunk)
        chunk = records.Chunk("zstd", data, end, start, zlib.crc32(self._chunk), size)
        offset, length = self._write(_encoded(chunk))
        index_offset, index_length = self._write(
            _encoded(records.MessageIndex(_CHANNEL, self._entries))
        )
        self._file.flush()
        entry = records.ChunkIndex(
            chunk_length=length,
            chunk_start_offset=offset,
            compression="zstd",
            compressed_size=len(data),
            message_end_time=end,
            message_index_length=index_length,
            message_index_offsets={_CHANNEL: index_offset},
            message_start_time=start,
            uncompressed_size=size,
        )
        self._index.write(_encoded(entry))
        self._chunk, self._entries, self._chunks = bytearray(), [], self._chunks + 1

    def finish(self) -> None:
        """Write the summary and the footer."""
        self.flush()
        self._write(_encoded(records.DataEnd(0)))
        statistics = records.Statistics(
            attachment_count=self._attachments,
            channel_count=1,
            channel_message_counts={_CHANNEL: self._messages},
            chunk_count=self._chunks,
            message_count=self._messages,
            message_end_time=self._last_ns,
            message_start_time=self._first_ns,
            metadata_count=1,
            schema_count=1,
        )
        summary_start, _ = self._write(self._summary + _encoded(statistics))
        with self._index as index:
            index.seek(0)
            shutil.copyfileobj(index, self._file)
        self._write(_encoded(records.Footer(summary_start, 0, 0)) + MCAP0_MAGIC)
        self._file.flush()

    def _write(self, data: bytes) -> tuple[int, int]:
        """Return where the data went: its offset and its length."""
        self._file.write(data)
        self._offset += len(data)
        return self._offset - len(data), len(data)
