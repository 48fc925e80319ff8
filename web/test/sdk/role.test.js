import { after, test } from "node:test";
import { Role } from "../../lib/api.js";
import { startProxy } from "../support/proxy.js";
import { connect } from "../support/sdk.js";
import { startServer } from "../support/server.js";

const server = await startServer();
after(() => server.close());
const member = await server.newUser("member");

for (const transport of ["websocket", "long-poll"]) {
  test(`a role change in a workspace reaches an open board by ${transport}`, { timeout: 20_000 }, async (t) => {
    const inWorkspace = (...commands) =>
      server.call("WorkspaceService/SubmitWorkspace", { workspaceId: transport, commands });
    const setRole = (role) => ({ setMember: { userId: member.id, role } });
    await inWorkspace({ createWorkspace: { name: "Team" } }, setRole("ROLE_EDITOR"));
    await server.submit(transport, {
      createBoard: { name: "Shared", workspaceId: transport, visibility: "VISIBILITY_WORKSPACE" },
    });
    const proxy = await startProxy(server.url);
    t.after(() => proxy.close());
    proxy.blocksSockets = transport === "long-poll";
    const live = connect(t, { url: proxy.url, token: member.token, timeoutMs: 60_000 }).follow(transport);

    await live.until(({ role, status }) => role === Role.EDITOR && status.transport === transport);
    await inWorkspace(setRole("ROLE_VIEWER"));
    await live.until(({ role }) => role === Role.VIEWER);
    await inWorkspace({ removeMember: { userId: member.id } });
    await live.until(({ role }) => role === undefined);
  });
}
