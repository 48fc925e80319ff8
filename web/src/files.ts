// Uploads and downloads. They are plain HTTP requests, and do not go through the outbox.

import { fromJsonString } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { FileSchema, type File as StoredFile } from "./api.js";
import { type Context, credentialsOf } from "./context.js";
import { statusError } from "./errors.js";
import { fetchChecked, proxyError } from "./proxy-errors.js";

export interface UploadOptions {
  /** The file's name. By default, a `File` keeps its own. */
  readonly name?: string;
  /** Called as the bytes are sent. Outside a browser, it is called only at the end. */
  readonly onProgress?: (sent: number, total: number) => void;
  readonly signal?: AbortSignal;
}

/** A board's uploaded files. No method retries. */
export class Files {
  readonly #context: Context;
  readonly #closed: AbortSignal;

  /** @internal */
  constructor(context: Context, closed: AbortSignal) {
    this.#context = context;
    this.#closed = closed;
  }

  /** Stores a file. Attach it within a day, with the edit `addAttachment` and the answer's `fileId`. */
  async upload(boardId: string, content: Blob, options: UploadOptions = {}): Promise<StoredFile> {
    const name = options.name ?? (content as { name?: string }).name ?? "";
    const url = `${this.#path(boardId)}?${new URLSearchParams({ name })}`;
    const request = { url, content, headers: await credentialsOf(this.#context), signal: this.#signal(options.signal) };
    const send = typeof XMLHttpRequest === "function" ? sendWithProgress : sendWhole;
    const answer = await send(request, options.onProgress).catch((error) => {
      throw unsent(error, request.signal);
    });
    const body = await answer.text();
    if (answer.status !== 200) {
      throw proxyError(answer) ?? statusError(answer.status, body);
    }
    options.onProgress?.(content.size, content.size);
    return fromJsonString(FileSchema, body, { ignoreUnknownFields: true });
  }

  /** Returns a response whose body is the file, to read as a stream or with `blob()`. */
  async download(boardId: string, fileId: string, options: { signal?: AbortSignal } = {}): Promise<Response> {
    const init = { headers: await credentialsOf(this.#context), signal: this.#signal(options.signal) };
    const response = await fetchChecked(this.url(boardId, fileId), init).catch((error) => {
      throw unsent(error, init.signal);
    });
    if (response.status !== 200) {
      throw statusError(response.status, await response.text());
    }
    return response;
  }

  /** The address for a link or an `img`, on a page that uses the session cookie. */
  url(boardId: string, fileId: string): string {
    return `${this.#path(boardId)}/${encodeURIComponent(fileId)}`;
  }

  #path(boardId: string): string {
    return `${this.#context.url}/v1/boards/${encodeURIComponent(boardId)}/files`;
  }

  #signal(own: AbortSignal | undefined): AbortSignal {
    return own ? AbortSignal.any([own, this.#closed]) : this.#closed;
  }
}

interface Upload {
  readonly url: string;
  readonly content: Blob;
  readonly headers: Record<string, string>;
  readonly signal: AbortSignal;
}

function sendWhole({ url, content, headers, signal }: Upload): Promise<Response> {
  return fetch(url, { method: "POST", body: content, headers, signal });
}

/** Uses XMLHttpRequest, because fetch does not report the progress of an upload. */
function sendWithProgress(upload: Upload, onProgress: UploadOptions["onProgress"]): Promise<Response> {
  return new Promise((resolve, reject) => {
    upload.signal.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    upload.signal.addEventListener("abort", abort);
    request.upload.onprogress = ({ loaded }) => onProgress?.(loaded, upload.content.size);
    request.onloadend = () => {
      upload.signal.removeEventListener("abort", abort);
      if (request.status === 0) {
        return reject(new TypeError("the upload got no answer"));
      }
      const headers = { "Content-Type": request.getResponseHeader("Content-Type") ?? "" };
      resolve(new Response(request.responseText || null, { status: request.status, headers }));
    };
    request.open("POST", upload.url);
    for (const [name, value] of Object.entries(upload.headers)) {
      request.setRequestHeader(name, value);
    }
    request.send(upload.content);
  });
}

/** Returns the error for a request that got no answer. */
function unsent(error: unknown, signal: AbortSignal): ConnectError {
  return ConnectError.from(error, signal.aborted ? Code.Canceled : Code.Unavailable);
}
