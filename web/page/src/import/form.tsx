import { Role, ServerRole } from "@boardlog/client/api";
import { useAccount } from "../account";
import { count } from "../format";
import { useWorkspaces } from "../home/channel";
import { Button } from "../ui/buttons";
import { Form, Options } from "../ui/form";
import { useFormDraft } from "../ui/form-draft";
import { useIsolation } from "../workspaces/isolation";
import { distinct, type Person } from "./people";
import type { ImportOptions, Job } from "./queue";

const blank: ImportOptions = { workspaceId: "", shared: false, emails: {}, withoutRoles: false };

interface Props {
  jobs: readonly Job[];
  disabled: boolean;
  onStart(options: ImportOptions): void;
}

/** Asks where the boards go, and who their people are. The answers are kept for the next exports. */
export function ImportForm({ jobs, disabled, onStart }: Props) {
  const { user } = useAccount();
  const [draft = blank, setDraft] = useFormDraft<ImportOptions>("import");
  const workspaces = useWorkspaces().filter(({ role }) => role >= Role.EDITOR);
  // A managed user has no personal boards.
  const workspace = workspaces.find(({ id }) => id === (user.workspaceId || draft.workspaceId));
  const isolated = useIsolation();
  const mayMapOthers = user.role === ServerRole.OPERATOR || (isolated && workspace?.role === Role.ADMIN);
  const people = distinct(jobs.flatMap((job) => job.people));
  // Only what the form shows is sent.
  const shown = Object.entries(draft.emails).filter(([, email]) => mayMapOthers || email === user.email);
  const options = {
    ...draft,
    workspaceId: workspace?.id ?? "",
    shared: draft.shared && !!workspace,
    emails: Object.fromEntries(shown),
  };
  const fields = {
    people,
    emails: new Map(shown),
    onChange: (emails: ImportOptions["emails"]) => setDraft({ ...draft, emails }),
  };
  return (
    <Form onSubmit={() => disabled || onStart(options)}>
      {workspaces.length > 0 && (
        <label className="field">
          <span>Workspace</span>
          <select
            value={options.workspaceId}
            onChange={({ target }) => setDraft({ ...draft, workspaceId: target.value })}
          >
            {!user.workspaceId && <option value="">Your personal boards</option>}
            <Options of={workspaces.map(({ id, name }) => [id, name])} />
          </select>
        </label>
      )}
      {workspace && (
        <label className="row">
          <input
            type="checkbox"
            checked={draft.shared}
            onChange={({ target }) => setDraft({ ...draft, shared: target.checked })}
          />
          Share with everyone in the workspace
        </label>
      )}
      {people.length > 0 && (mayMapOthers ? <Addresses {...fields} /> : <OwnAccount {...fields} />)}
      {people.length > 0 && mayMapOthers && (
        <label className="row">
          <input
            type="checkbox"
            checked={!draft.withoutRoles}
            onChange={({ target }) => setDraft({ ...draft, withoutRoles: !target.checked })}
          />
          Give them the access that they had in Trello
        </label>
      )}
      <div className="row end pinned">
        <Button type="submit" className="primary" disabled={disabled}>
          Import {count(jobs.length, "board")}
        </Button>
      </div>
    </Form>
  );
}

interface PeopleProps {
  people: readonly Person[];
  emails: ReadonlyMap<string, string>;
  onChange(emails: ImportOptions["emails"]): void;
}

function Addresses({ people, emails, onChange }: PeopleProps) {
  return (
    <fieldset className="stack tight">
      <legend>Who is who</legend>
      <small className="muted">
        Each person's cards, comments and history go to the account with this address, which is made if there is none.
        Without an address, only their name is kept.
      </small>
      {people.map(({ username, name }) => (
        <label key={username} className="row wraps person">
          <span>
            <bdi>{name}</bdi> {name !== username && <small className="muted">{username}</small>}
          </span>
          <input
            type="email"
            placeholder="E-mail address"
            autoComplete="off"
            value={emails.get(username) ?? ""}
            onChange={({ target }) => onChange(Object.fromEntries([...emails, [username, target.value]]))}
          />
        </label>
      ))}
    </fieldset>
  );
}

function OwnAccount({ people, emails, onChange }: PeopleProps) {
  const { email } = useAccount().user;
  return (
    <div className="stack tight">
      {email && (
        <label className="field">
          <span>Which of these people are you?</span>
          <select
            value={people.find(({ username }) => emails.has(username))?.username ?? ""}
            onChange={({ target }) => onChange(target.value ? { [target.value]: email } : {})}
          >
            <option value="">None of them</option>
            <Options of={people.map(({ username, name }) => [username, `${name} (${username})`])} />
          </select>
        </label>
      )}
      <small className="muted">
        Other people keep only their names. An operator can link them to their accounts, now or later.
      </small>
    </div>
  );
}
