import { type CreateTokenResponse, ServerRole } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { useAccount } from "../account";
import { useAllBoards } from "../home/all-boards";
import { useWorkspaces } from "../home/channel";
import { Button } from "../ui/buttons";
import { Form, Options } from "../ui/form";
import { useFormDraft } from "../ui/form-draft";
import { Problem } from "../ui/states";

interface TokenDraft {
  readonly name: string;
  /** Empty, or "board" or "workspace" followed by a space and an id. */
  readonly reach: string;
  /** Zero asks for the longest life that the server allows. */
  readonly hours: number;
  readonly readOnly: boolean;
}

const blank: TokenDraft = { name: "", reach: "", hours: 0, readOnly: false };

const short = [
  [1, "An hour"],
  [24, "A day"],
] as const;

/** A token that users make for themselves cannot outlast their session. */
const ownLives = [[0, "Until this sign-in expires"], ...short] as const;
const otherLives = [[0, "Until it is revoked"], ...short, [30 * 24, "30 days"], [365 * 24, "A year"]] as const;

export function NewToken({ userId, onMade }: { userId: string; onMade(made: CreateTokenResponse): void }) {
  const { user, client } = useAccount();
  const boards = useAllBoards();
  const workspaces = useWorkspaces();
  const [draft = blank, setDraft] = useFormDraft<TokenDraft>(`new token ${userId}`);
  const set = (change: Partial<TokenDraft>) => setDraft({ ...draft, ...change });
  const isOwn = userId === user.id;
  const create = useMutation({
    mutationFn: async ({ name, reach, hours, readOnly }: TokenDraft) => {
      const [kind, id = ""] = reach.split(" ");
      const scope = { readOnly, boardIds: kind === "board" ? [id] : [], workspaceId: kind === "workspace" ? id : "" };
      const expiresIn = hours ? { seconds: BigInt(hours * 3600) } : undefined;
      onMade(
        await client.api.user.createToken({ userId, name, expiresIn, scope: reach || readOnly ? scope : undefined }),
      );
      setDraft();
    },
  });
  // An operator or an auditor cannot have a token for one workspace.
  const offered = isOwn && user.role !== ServerRole.USER ? [] : workspaces;
  const reaches = new Map([
    ["", "Every board"],
    ...offered.map(({ id, name }) => [`workspace ${id}`, `The workspace ${name}`] as const),
    ...(boards.data ?? []).map(({ id, name }) => [`board ${id}`, `The board ${name}`] as const),
  ]);
  return (
    <Form onSubmit={() => create.mutate(draft)}>
      <label className="field">
        <span>What it is for</span>
        <input required maxLength={256} value={draft.name} onChange={({ target }) => set({ name: target.value })} />
      </label>
      <div className="row wraps">
        <label className="field roomy">
          <span>It reaches</span>
          <select value={draft.reach} onChange={({ target }) => set({ reach: target.value })}>
            <Options of={reaches} />
            {!reaches.has(draft.reach) && <option value={draft.reach}>What you chose earlier</option>}
          </select>
        </label>
        <label className="field roomy">
          <span>It lasts</span>
          <select value={draft.hours} onChange={({ target }) => set({ hours: Number(target.value) })}>
            <Options of={isOwn ? ownLives : otherLives} />
          </select>
        </label>
      </div>
      {isOwn && user.role !== ServerRole.OPERATOR && (
        <small className="muted">An operator can make you a token that outlasts your sign-in.</small>
      )}
      <Problem error={create.error ?? boards.error} />
      <div className="row">
        <label className="row grow">
          <input
            type="checkbox"
            checked={draft.readOnly}
            onChange={({ target }) => set({ readOnly: target.checked })}
          />
          It may only read
        </label>
        <Button type="submit" className="primary" disabled={create.isPending}>
          Make the token
        </Button>
      </div>
    </Form>
  );
}
