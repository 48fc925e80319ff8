import { Role, Visibility } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { localTimeZone } from "../format";
import { toast } from "../shell/toast";
import { Button } from "../ui/buttons";
import { DraftInput, useDraft } from "../ui/drafts";
import { Form, Options } from "../ui/form";
import { Dialog } from "../ui/layers";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { useHomeChannel, useWorkspaces } from "./channel";

const draftKey = "new board";

/** Returns the boards that the user has made, but that the server has not confirmed yet. */
export function useUnsentBoards(): { id: string; name: string }[] {
  return useCurrent(useAccount().client.outbox).waiting.flatMap(({ request: { boardId, commands } }) =>
    commands[0]?.kind.case === "createBoard" ? { id: boardId, name: commands[0].kind.value.name } : [],
  );
}

export function NewBoard({ onClose }: { onClose(): void }) {
  const { client } = useAccount();
  const [, navigate] = useLocation();
  const workspaces = useWorkspaces().filter(({ role }) => role >= Role.EDITOR);
  const [, setName] = useDraft(draftKey, { quiet: true });
  const nameField = useRef<HTMLInputElement>(null);
  const creation = useMutation({
    mutationFn: async (field: (name: string) => string) => {
      const workspaceId = field("workspace");
      const visibility = workspaceId ? Visibility.WORKSPACE : Visibility.PRIVATE;
      const createBoard = { name: field("name"), timeZone: localTimeZone, workspaceId, visibility };
      const lists = field("lists") ? ["To do", "Doing", "Done"].map((name) => ({ createList: { name } })) : [];
      const { request, answer } = client.submit("", { createBoard }, ...lists);
      setName();
      return answer.catch((error: unknown) => {
        // The form takes the name back. If the notices kept the request too, it could be sent from both.
        const refused = client.outbox.current.refused.find((each) => each.request === request);
        if (refused && nameField.current) {
          setName({ text: createBoard.name, base: "" });
          void client.outbox.discard(refused);
        }
        throw error;
      });
    },
  });
  const state = useHomeChannel()?.state;
  const isPostponed = creation.isPending && !!state && state !== "live" && state !== "catching-up";
  useEffect(() => {
    if (isPostponed) {
      toast("The board will be created as soon as the server can be reached.");
      onClose();
    }
  }, [isPostponed, onClose]);
  return (
    <Dialog title="New board" onClose={onClose}>
      <Form onSubmit={(field) => creation.mutate(field, { onSuccess: ({ boardId }) => navigate(boardPath(boardId)) })}>
        <label className="field">
          <span>Name</span>
          <DraftInput
            ref={nameField}
            draftKey={draftKey}
            disabled={creation.isPending}
            placeholder={creation.variables?.("name")}
            name="name"
            required
            autoComplete="off"
            data-first
          />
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
