import { NameOrder, ServerRole } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { Building2 } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useAccount } from "../account";
import { count, roleNames } from "../format";
import { makeOnce } from "../once";
import { usePages } from "../queries";
import { Button } from "../ui/buttons";
import { DraftInput, useDraft } from "../ui/drafts";
import { Form } from "../ui/form";
import { Empty, PagesEnd, Problem } from "../ui/states";
import { workspacePath } from "../urls";
import { useIsolation } from "./isolation";

export function Workspaces() {
  const { user, client } = useAccount();
  const query = usePages(["home", "workspace-pages"], (pageToken) =>
    client.api.query.listWorkspaces({ order: NameOrder.NATURAL, pageToken }),
  );
  const workspaces = query.data?.pages.flatMap((page) => page.workspaces);
  const isolated = useIsolation();
  const mayCreate = user.role === ServerRole.OPERATOR || (user.role === ServerRole.USER && !isolated);
  return (
    <div className="stack narrow-page">
      <h1>Workspaces</h1>
      <p className="muted">A workspace holds a team's boards, so that you add each person only once.</p>
      {mayCreate && <NewWorkspace />}
      {workspaces?.length === 0 && !query.error && (
        <div className="panel">
          <Empty icon={Building2} title="You are in no workspace yet" />
        </div>
      )}
      {!!workspaces?.length && (
        <ul className="panel rows">
          {workspaces.map(({ id, name, role, memberCount }) => (
            <li key={id}>
              <Link href={workspacePath(id)}>
                <strong className="title" dir="auto">
                  {name}
                </strong>
                <small className="muted">
                  {count(memberCount, "member")} · Your role: {roleNames.get(role)}
                </small>
              </Link>
            </li>
          ))}
        </ul>
      )}
      <PagesEnd query={query} />
    </div>
  );
}

const draftKey = "new workspace";

function NewWorkspace() {
  const { client } = useAccount();
  const [, navigate] = useLocation();
  const [, setName] = useDraft(draftKey, { quiet: true });
  const create = useMutation({
    mutationFn: (name: string) => {
      const commands = [{ kind: { case: "createWorkspace", value: { name } } } as const];
      return makeOnce(`workspace ${name}`, (id) =>
        client.api.workspace.submitWorkspace({ workspaceId: id, requestId: id, commands }),
      );
    },
    onSuccess: () => setName(),
  });
  return (
    <>
      <Form
        className="row"
        onSubmit={(field) => create.mutate(field("name"), { onSuccess: (id) => navigate(workspacePath(id)) })}
      >
        <DraftInput
          draftKey={draftKey}
          name="name"
          className="grow"
          required
          readOnly={create.isPending}
          aria-label="Name of a new workspace"
          placeholder="Name of a new workspace"
          autoComplete="off"
        />
        <Button type="submit" className="primary" disabled={create.isPending}>
          Create
        </Button>
      </Form>
      <Problem error={create.error} />
    </>
  );
}
