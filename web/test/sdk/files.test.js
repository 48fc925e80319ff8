import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Code } from "@connectrpc/connect";
import { Reason } from "../../lib/api.js";
import { refusalOf } from "../../lib/index.js";
import { connect } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const user = await server.newUser("uploader");

test("a file is uploaded, attached and downloaded, and refusals keep their reason", { timeout: 60_000 }, async (t) => {
  const [boardId, hidden] = [await server.newBoard(user), await server.newBoard()];
  const client = connect(t, { url: server.url, token: user.token });
  const progress = [];
  const onProgress = (...counts) => progress.push(counts);
  const file = await client.files.upload(boardId, new File(["plan"], "计划 & more.txt"), { onProgress });
  assert.deepEqual([file.name, file.size, progress.at(-1)], ["计划 & more.txt", 4n, [4, 4]]);

  await server.submit(boardId, { addAttachment: { cardId: "a", fileId: file.fileId } });
  assert.equal(await (await client.files.download(boardId, file.fileId)).text(), "plan");

  const refusedAs = (reason) => (error) => refusalOf(error)?.reason === reason;
  await assert.rejects(client.files.upload(boardId, new Blob(["no name"])), refusedAs(Reason.INVALID));
  await assert.rejects(client.files.download(hidden, file.fileId), refusedAs(Reason.BOARD_NOT_FOUND));
  const cancelled = client.files.upload(boardId, new File([], "a"), { signal: AbortSignal.abort() });
  await assert.rejects(cancelled, { code: Code.Canceled });
});
