import { Role, Visibility } from "@boardlog/client/api";
import { useState } from "react";
import { useAccount } from "../account";
import { useBoard } from "../board/context";
import { useWorkspaces } from "../home/channel";
import { Button } from "../ui/buttons";
import { Options } from "../ui/form";

/** Shows a board's workspace, and lets an admin move the board to another. */
export function BoardWorkspace() {
  const { user } = useAccount();
  const { board, role, edit } = useBoard();
  const { workspaceId: present = "", visibility } = board.settings() ?? {};
  const workspaces = useWorkspaces();
  const [chosen, setChosen] = useState<string>();
  const choices = new Map([
    [present, present.startsWith("usr_") ? "Someone's personal boards" : "A workspace that is not in your list"],
    ...(user.workspaceId ? [] : [[user.id, "Your personal boards"] as const]),
    ...workspaces
      .filter(({ id, role }) => role >= Role.EDITOR || id === present)
      .map(({ id, name }) => [id, name] as const),
  ]);
  const newcomers = chosen === user.id ? "" : "The members of the new workspace get access. ";
  const move = (workspaceId: string) => {
    edit({ transferBoard: { workspaceId } });
    setChosen(undefined);
  };
  return (
    <div className="stack tight">
      <label className="field">
        <span>Workspace</span>
        <select
          value={chosen ?? present}
          disabled={role < Role.ADMIN}
          onChange={({ target }) => setChosen(target.value)}
        >
          <Options of={choices} />
        </select>
      </label>
      {chosen && chosen !== present && (
        <div className="row">
          <small className="grow muted">
            {visibility === Visibility.WORKSPACE
              ? `${newcomers}The members of the old workspace lose the access that it gives them.`
              : "The board stays private."}
          </small>
          <Button onClick={() => move(chosen)}>Move the board</Button>
        </div>
      )}
    </div>
  );
}
