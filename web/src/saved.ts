// The stored forms. A board is a GetBoardResponse at `boards/{id}`. An outbox entry is at
// `outbox/{time}-{request id}`: its SubmitRequest and then, once refused, a Failure, each with its size first.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { ConnectError } from "@connectrpc/connect";
import * as api from "./api.js";
import { Board } from "./board.js";
import { codeName, failureError, refusalOf } from "./errors.js";

export const boardPrefix = "boards/";
export const outboxPrefix = "outbox/";

// Encoding only the records that have changed keeps saving a large board from holding up its page.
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
