import { type Subscription, WebhookFormat } from "@boardlog/client/api";
import { useMutation } from "@tanstack/react-query";
import { Button } from "../ui/buttons";
import { Form, focusOnMount, Options } from "../ui/form";
import { Problem } from "../ui/states";
import { eventChoices, eventName } from "./words";

/** A webhook that is being written. A new one's id is picked at the start, so that a retry makes no second one. */
export interface WebhookDraft {
  readonly id: string;
  readonly isNew: boolean;
  readonly url: string;
  readonly format: WebhookFormat;
  readonly types: string[];
}

export function draftOf({ id, webhook, types }: Subscription): WebhookDraft {
  return { id, isNew: false, url: webhook?.url ?? "", format: webhook?.format || WebhookFormat.STANDARD, types };
}

const formats = new Map([
  [WebhookFormat.STANDARD, "The whole event, as signed JSON"],
  [WebhookFormat.SLACK, "A sentence, for Slack and similar chats"],
]);

interface Props {
  draft: WebhookDraft;
  onChange(draft?: WebhookDraft): void;
  onSave(draft: WebhookDraft): Promise<void>;
}

export function WebhookForm({ draft, onChange, onSave }: Props) {
  const save = useMutation({ mutationFn: onSave });
  const set = (change: Partial<WebhookDraft>) => onChange({ ...draft, ...change });
  const toggle = (type: string, on: boolean) =>
    set({ types: on ? [...draft.types, type] : draft.types.filter((each) => each !== type) });
  return (
    <Form className="stack inset" onSubmit={() => save.mutate(draft)}>
      <label className="field">
        <span>Address of the receiver</span>
        <input
          ref={focusOnMount}
          type="url"
          required
          maxLength={2048}
          placeholder="https://"
          value={draft.url}
          onChange={({ target }) => set({ url: target.value })}
        />
      </label>
      <label className="field">
        <span>What to send</span>
        <select value={draft.format} onChange={({ target }) => set({ format: Number(target.value) })}>
          <Options of={formats} />
        </select>
      </label>
      <fieldset className="ticks">
        <legend>Only for these events. With none ticked, all are sent</legend>
        {[...new Set([...eventChoices.keys(), ...draft.types])].map((type) => (
          <label key={type} className="choice">
            <input
              type="checkbox"
              checked={draft.types.includes(type)}
              onChange={({ target }) => toggle(type, target.checked)}
            />
            {eventChoices.get(type) ?? eventName(type)}
          </label>
        ))}
      </fieldset>
      <Problem error={save.error} />
      <div className="row end">
        <Button onClick={() => onChange()}>Cancel</Button>
        <Button type="submit" className="primary" disabled={save.isPending}>
          Save the webhook
        </Button>
      </div>
    </Form>
  );
}
