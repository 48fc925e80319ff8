import { NameOrder, Role, ServerRole, Visibility, type WorkspaceCommandSchema } from "@boardlog/client/api";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { useMutation } from "@tanstack/react-query";
import { Lock } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { useAccount } from "../account";
import { count } from "../format";
import { messageOf } from "../messages";
import { usePolled } from "../polled";
import { usePages } from "../queries";
import { toast } from "../shell/toast";
import { Button } from "../ui/buttons";
import { Confirm } from "../ui/confirm";
import { useDraft } from "../ui/drafts";
import { Form } from "../ui/form";
import { Empty, Loading, PagesEnd, Problem } from "../ui/states";
import { boardPath } from "../urls";
import { Webhooks } from "../webhooks/webhooks";
import { WorkspaceMembers } from "./members";

export type Submit = (kind: MessageInitShape<typeof WorkspaceCommandSchema>["kind"]) => Promise<unknown>;

export function Workspace({ workspaceId }: { workspaceId: string }) {
  const { user, client } = useAccount();
  const [, navigate] = useLocation();
  const query = usePolled(["workspace", workspaceId], (options) =>
    client.api.workspace.getWorkspace({ workspaceId }, options),
  );
  // The screen stays during a failure, because it may hold a link or a secret that is shown only once.
  const [last, setLast] = useState(query.data);
  if (query.data && query.data !== last) {
    setLast(query.data);
  }
  if (query.error && ConnectError.from(query.error).code === Code.NotFound) {
    return (
      <Empty icon={Lock} title="This workspace is not available">
        It doesn't exist, or you are not a member. <Link href="/workspaces">Go to your workspaces</Link>
      </Empty>
    );
  }
  if (!last) {
    return query.error ? <Problem error={query.error} /> : <Loading />;
  }
  const { records } = last;
  const name = records.flatMap(({ value }) => (value.case === "workspace" ? value.value.name : [])).join("");
  const members = new Map(
    records.flatMap(({ key, value }) =>
      value.case === "member" ? [[key.slice("members/".length), value.value.role] as const] : [],
    ),
  );
  const isAdmin =
    user.role === ServerRole.OPERATOR || (user.role === ServerRole.USER && members.get(user.id) === Role.ADMIN);
  const submit: Submit = (kind) =>
    client.api.workspace.submitWorkspace({ workspaceId, commands: [{ kind }] }).finally(query.refetch);
  const erase = async () => {
    const { boards } = await client.api.tenant.deleteWorkspace({ workspaceId });
    toast(`The workspace is deleted, with ${count(boards, "board")}.`);
    navigate("/workspaces");
  };
  return (
    <div className="stack loose narrow-page">
      <div>
        <Link href="/workspaces">Workspaces</Link>
        <h1 dir="auto">{name}</h1>
      </div>
      <Problem error={query.error && `${messageOf(query.error)} The name and the members may be out of date.`} />
      <WorkspaceMembers workspaceId={workspaceId} members={members} isAdmin={isAdmin} submit={submit} />
      <Boards workspaceId={workspaceId} />
      <section className="panel padded stack">
        <h2>Webhooks</h2>
        <Webhooks workspaceId={workspaceId} />
      </section>
      {isAdmin && (
        <section className="panel padded stack">
          <h2>Settings</h2>
          <Rename workspaceId={workspaceId} name={name} submit={submit} />
          <div className="outdent">
            <Confirm
              verb="Delete the workspace"
              button={{ className: "quiet danger" }}
              question={`Delete “${name}” for good?`}
              proof={name}
              onConfirm={erase}
            >
              This erases every board in it, with all their history. It cannot be undone.
            </Confirm>
          </div>
        </section>
      )}
    </div>
  );
}

function Rename({ workspaceId, name, submit }: { workspaceId: string; name: string; submit: Submit }) {
  const [draft = { text: name, base: name }, setDraft] = useDraft(`workspace name ${workspaceId}`, { quiet: true });
  const rename = useMutation({
    mutationFn: async (text: string) => {
      await submit({ case: "renameWorkspace", value: { name: text.trim(), base: { name } } });
      setDraft();
    },
  });
  const isOutdated = draft.base !== name && draft.text.trim() !== name;
  return (
    <>
      <Form className="row bottom" onSubmit={() => rename.mutate(draft.text)}>
        <label className="field grow">
          <span>Name</span>
          <input
            required
            dir="auto"
            value={draft.text}
            onChange={({ target }) => setDraft({ text: target.value, base: draft.base })}
          />
        </label>
        <Button type="submit" disabled={draft.text.trim() === name || rename.isPending}>
          Rename
        </Button>
      </Form>
      {isOutdated && (
        <p className="banner rounded" role="alert">
          Someone has renamed the workspace since you began. Renaming replaces their name.
        </p>
      )}
      <Problem error={rename.error} />
    </>
  );
}

function Boards({ workspaceId }: { workspaceId: string }) {
  const { client } = useAccount();
  const query = usePages(["home", "boards-of", workspaceId], (pageToken) =>
    client.api.query.listBoards({ order: NameOrder.NATURAL, workspaceId, archived: false, pageToken }),
  );
  const boards = query.data?.pages.flatMap((page) => page.boards);
  return (
    <section className="panel padded stack">
      <h2>Boards</h2>
      {boards?.length === 0 && !query.error && (
        <p className="muted">
          You have no boards here. Choose this workspace for a new board, or in a board's settings.
        </p>
      )}
      <ul className="entries compact">
        {boards?.map(({ id, name, visibility }) => (
          <li key={id} className="row">
            <Link href={boardPath(id)} className="grow" dir="auto">
              {name}
            </Link>
            {visibility !== Visibility.WORKSPACE && (
              <span className="badge">
                <Lock /> Private
              </span>
            )}
          </li>
        ))}
      </ul>
      <PagesEnd query={query} />
    </section>
  );
}
