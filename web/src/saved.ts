// The formats used in the store. A board is a GetBoardResponse under the key `boards/{id}`.
// An outbox entry is under `outbox/{time}-{request id}`. It holds a SubmitRequest, followed by a Failure if the
// request was refused. Each of these two messages is prefixed with its size.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { ConnectError } from "@connectrpc/connect";
import * as api from "./api.js";
import { Board } from "./board.js";
import { codeName, failureError, refusalOf } from "./errors.js";

export const boardPrefix = "boards/";
export const outboxPrefix = "outbox/";

// Caches each record's encoding. Only changed records are encoded again, so saving a large board does not
// freeze the page.
const encoded = new WeakMap<api.Record, Uint8Array>();

export function encodeBoard({ cursor, records }: Board): Uint8Array {
  const schema = api.GetBoardResponseSchema;
  const writer = new BinaryWriter().raw(toBinary(schema, create(schema, { cursor })));
  for (const record of records.values()) {
    const bytes = encoded.get(record) ?? toBinary(api.RecordSchema, record);
    encoded.set(record, bytes);
    writer.tag(schema.field.records.number, WireType.LengthDelimited).bytes(bytes);
  }
  return writer.finish();
}

export function decodeBoard(id: string, bytes: Uint8Array): Board {
  const { cursor, records } = fromBinary(api.GetBoardResponseSchema, bytes);
  if (!/^\d+(-[0-9a-f]{16})?$/.test(cursor)) {
    throw new Error("the saved board has no cursor");
  }
  return new Board(id, cursor, new Map(records.map((record) => [record.key, record])));
}

export function encodeEntry(request: api.SubmitRequest, error?: ConnectError): Uint8Array {
  const writer = new BinaryWriter().bytes(toBinary(api.SubmitRequestSchema, request));
  if (error) {
    const failure = { code: codeName(error.code), message: error.rawMessage, refusal: refusalOf(error) };
    writer.bytes(toBinary(api.FailureSchema, create(api.FailureSchema, failure)));
  }
  return writer.finish();
}

export function decodeEntry(bytes: Uint8Array): { request: api.SubmitRequest; error: ConnectError | undefined } {
  const reader = new BinaryReader(bytes);
  const request = fromBinary(api.SubmitRequestSchema, reader.bytes());
  const error = reader.pos < reader.len ? failureError(fromBinary(api.FailureSchema, reader.bytes())) : undefined;
  return { request, error };
}
