import { newId } from "@boardlog/client";
import { WebhookFormat } from "@boardlog/client/api";
import { Plus } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { allPages, usePolled } from "../polled";
import { Button } from "../ui/buttons";
import { useRefocus } from "../ui/editors";
import { useFormDraft } from "../ui/form-draft";
import { Secret } from "../ui/secret";
import { Loading, Problem } from "../ui/states";
import { draftOf, type WebhookDraft, WebhookForm } from "./form";
import { WebhookRow } from "./row";

/** The webhooks of a board or of a workspace: the user's own, and for an admin everyone's. */
export function Webhooks({ boardId = "", workspaceId = "" }: { boardId?: string; workspaceId?: string }) {
  const api = useAccount().client.api.subscription;
  const [draft, setDraft] = useFormDraft<WebhookDraft>(`webhook ${workspaceId}`);
  const [secret, setSecret] = useState<{ id: string; text: string }>();
  const query = usePolled(["webhooks", boardId, workspaceId], (options) =>
    allPages((pageToken) => api.listSubscriptions({ boardId, workspaceId, pageToken }, options)),
  );
  const webhooks = query.data
    ?.flatMap((page) => page.subscriptions)
    .filter((each) => each.webhook && each.boardId === boardId)
    .sort((a, b) => Number(a.createdAt?.seconds) - Number(b.createdAt?.seconds));

  const opener = useRefocus();
  const change = (next?: WebhookDraft) => {
    if (!next) {
      opener.arm();
    }
    setDraft(next);
  };
  const save = async ({ id: subscriptionId, isNew, url, format, types }: WebhookDraft) => {
    const webhook = { url, format };
    if (isNew) {
      const created = await api.createSubscription({ subscriptionId, boardId, workspaceId, webhook, types });
      setSecret(format === WebhookFormat.SLACK ? undefined : { id: subscriptionId, text: created.secret });
    } else {
      await api.updateSubscription({ subscriptionId, webhook, types: types.length > 0 ? types : ["*"] });
    }
    await query.refetch();
    change();
  };
  const start = () => setDraft({ id: newId(), isNew: true, url: "", format: WebhookFormat.STANDARD, types: [] });
  return (
    <>
      <div className="row">
        <p className="muted grow">
          A webhook posts {boardId ? "this board's events" : "the events of this workspace's boards"} to another
          service.
        </p>
        {!draft && (
          <Button ref={opener.ref} icon={Plus} onClick={start}>
            New webhook
          </Button>
        )}
      </div>
      {draft && <WebhookForm draft={draft} onChange={change} onSave={save} />}
      {secret && (
        <Secret label="Signing secret" value={secret.text}>
          The receiver checks signatures with this secret. Copy it now: it is not shown again.
        </Secret>
      )}
      <Problem error={query.error} />
      {query.isPending && <Loading />}
      <ul className="entries">
        {webhooks?.map((webhook) => (
          <WebhookRow
            key={webhook.id}
            subscription={webhook}
            onEdit={draft ? undefined : () => setDraft(draftOf(webhook))}
            onSecret={(text) => setSecret({ id: webhook.id, text })}
            onDeleted={() => setSecret((shown) => (shown?.id === webhook.id ? undefined : shown))}
          />
        ))}
      </ul>
    </>
  );
}
