import type { Board } from "@boardlog/client";
import { Role, ServerRole, Visibility } from "@boardlog/client/api";
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { useAccount } from "../account";

/**
 * Returns the user's role, and everyone who has one. Until the server has sent the role, as on a board that is opened
 * offline, it is computed as the server does. The result only decides which controls to show.
 */
export function useAccess(board: Board, serversRole: Role | undefined): { role: Role; people: string[] } {
  const { user, client } = useAccount();
  const settings = board.settings();
  const workspaceId = settings?.visibility === Visibility.WORKSPACE ? settings.workspaceId : "";
  const personal = workspaceId.startsWith("usr_");
  const { data: workspace } = useQuery({
    queryKey: ["workspace", workspaceId],
    queryFn: () => client.api.workspace.getWorkspace({ workspaceId }),
    enabled: !!workspaceId && !personal,
    // No channel tells a board that someone else has joined or left its workspace.
    refetchInterval: 15_000,
  });
  return useMemo(() => {
    const roles = new Map(board.members().map(({ id, role }) => [id, role]));
    const raise = (id: string, role: Role) => roles.set(id, Math.max(role, roles.get(id) ?? role));
    for (const { key, value } of workspace?.records ?? []) {
      if (value.case === "member") {
        raise(key.slice("members/".length), value.value.role);
      }
    }
    if (personal) {
      raise(workspaceId, Role.ADMIN);
    }
    if (user.role === ServerRole.OPERATOR) {
      raise(user.id, Role.ADMIN);
    }
    const role = user.role === ServerRole.AUDITOR ? Role.VIEWER : (roles.get(user.id) ?? Role.VIEWER);
    return { role: serversRole ?? role, people: [...roles.keys()] };
  }, [board, workspace, workspaceId, personal, user, serversRole]);
}
