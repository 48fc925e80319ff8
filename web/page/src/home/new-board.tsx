import { Role, Visibility } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { localTimeZone } from "../format";
import { Button } from "../ui/buttons";
import { Form, Options } from "../ui/form";
import { Dialog } from "../ui/layers";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { useWorkspaces } from "./channel";

export function NewBoard({ onClose }: { onClose(): void }) {
  const { client } = useAccount();
  const [, navigate] = useLocation();
  const workspaces = useWorkspaces().filter(({ role }) => role >= Role.EDITOR);
  const creation = useMutation({
    mutationFn: (field: (name: string) => string) => {
      const workspaceId = field("workspace");
      const visibility = workspaceId ? Visibility.WORKSPACE : Visibility.PRIVATE;
      const createBoard = { name: field("name"), timeZone: localTimeZone, workspaceId, visibility };
      const lists = field("lists") ? ["To do", "Doing", "Done"].map((name) => ({ createList: { name } })) : [];
      return client.submit("", { createBoard }, ...lists).answer;
    },
  });
  return (
    <Dialog title="New board" onClose={onClose}>
      <Form onSubmit={(field) => creation.mutate(field, { onSuccess: ({ boardId }) => navigate(boardPath(boardId)) })}>
        <label className="field">
          <span>Name</span>
          <input name="name" required autoComplete="off" data-first />
        </label>
        {workspaces.length > 0 && (
          <label className="field">
            <span>Shared with</span>
            <select name="workspace">
              <option value="">Only those I invite</option>
              <Options of={workspaces.map(({ id, name }) => [id, name])} />
            </select>
          </label>
        )}
        <label className="row">
          <input type="checkbox" name="lists" defaultChecked /> Start with To do, Doing and Done
        </label>
        <Problem error={creation.error} />
        <div className="row end">
          <Button type="submit" className="primary" disabled={creation.isPending}>
            {creation.isPending ? "Waiting for the server…" : "Create board"}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
