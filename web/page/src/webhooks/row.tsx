import { ServerRole, type Subscription, SubscriptionState, type WebhookAttempt } from "@boardlog/client/api";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { useMutation } from "@tanstack/react-query";
import { CircleAlert, CircleCheck } from "lucide-react";
import { useState } from "react";
import { useAccount } from "../account";
import { count, formatMoment } from "../format";
import { usePolled } from "../polled";
import { queries } from "../queries";
import { toast } from "../shell/toast";
import { Button } from "../ui/buttons";
import { Age, Name } from "../ui/chips";
import { Confirm } from "../ui/confirm";
import { Loading, Problem } from "../ui/states";
import { eventChoices, eventName, failureInWords } from "./words";

const states = new Map([
  [SubscriptionState.ACTIVE, ["good", "Active"]],
  [SubscriptionState.FAILING, ["overdue", "Failing"]],
  [SubscriptionState.PAUSED, ["soon", "Paused"]],
  [SubscriptionState.OUTBOUND_PAUSED, ["soon", "Paused by an operator"]],
]);

interface Props {
  subscription: Subscription;
  onEdit: (() => void) | undefined;
  onSecret(secret: string): void;
  onDeleted(): void;
}

export function WebhookRow({ subscription, onEdit, onSecret, onDeleted }: Props) {
  const { user, client } = useAccount();
  const api = client.api.subscription;
  const { id: subscriptionId, ownerId, webhook, types, condition, state, stateReason, lag, failures } = subscription;
  const [showsAttempts, setShowsAttempts] = useState(false);
  const refresh = () => queries.invalidateQueries({ queryKey: ["webhooks"] });
  const act = useMutation({ mutationFn: (call: () => Promise<unknown>) => call().then(refresh) });
  const test = async () => {
    const { attempt } = await api.testWebhook({ subscriptionId });
    setShowsAttempts(true);
    toast(attempt?.error ? `The test failed. ${failureInWords(attempt.error)}` : "The test was delivered.");
  };
  const mayManage = ownerId === user.id || user.role === ServerRole.OPERATOR;
  const [tone, stateName] = states.get(state) ?? ["", "State unknown"];
  const [stuck] = failures;
  const button = (name: string, call: () => Promise<unknown>) => (
    <Button className="quiet" disabled={act.isPending} onClick={() => act.mutate(call)}>
      {name}
    </Button>
  );
  return (
    <li className="stack tight">
      <div className="row top">
        <strong className="grow address">{webhook?.url}</strong>
        <span className={`badge ${tone}`}>{stateName}</span>
      </div>
      <small className="muted">
        {types.map((type) => eventChoices.get(type) ?? eventName(type)).join(", ") || "Every event"}
        {condition && ", with a condition"} · Set up by <Name userId={ownerId} />
        {!!lag?.events && ` · ${count(lag.events, "event")} waiting`}
      </small>
      {stateReason && (
        <p>
          {failureInWords(stateReason)}
          {state === SubscriptionState.FAILING &&
            stuck?.retryAt &&
            ` It is tried again on ${formatMoment(stuck.retryAt)}.`}
        </p>
      )}
      <div className="row wraps tools outdent">
        {mayManage && (
          <>
            {button("Send a test", test)}
            {state === SubscriptionState.FAILING &&
              button("Retry now", () => api.resumeSubscription({ subscriptionId }))}
            {state === SubscriptionState.PAUSED
              ? button("Resume", () => api.resumeSubscription({ subscriptionId }))
              : button("Pause", () => api.pauseSubscription({ subscriptionId }))}
            <Button className="quiet" disabled={!onEdit} onClick={onEdit}>
              Edit
            </Button>
            {stuck?.deliveryId && (
              <Confirm
                key={stuck.deliveryId}
                verb="Skip the event"
                question="Skip the event that fails?"
                onConfirm={() => api.skipDelivery({ subscriptionId, deliveryId: stuck.deliveryId }).then(refresh)}
              >
                The receiver will never get it. Later events are then sent.
              </Confirm>
            )}
            <Confirm
              verb="Change the secret"
              question="Make a new signing secret?"
              onConfirm={async () => onSecret((await api.rotateWebhookSecret({ subscriptionId })).secret)}
            >
              For a day, deliveries are signed with both the old secret and the new one.
            </Confirm>
          </>
        )}
        <Confirm
          verb="Delete"
          button={{ className: "quiet danger" }}
          question="Delete this webhook?"
          onConfirm={() => api.deleteSubscription({ subscriptionId }).then(onDeleted).then(refresh)}
        >
          Nothing more is sent to <span className="address">{webhook?.url}</span>, not even the events that wait.
        </Confirm>
      </div>
      <Problem error={act.error} />
      {mayManage && (
        <details open={showsAttempts} onToggle={({ currentTarget }) => setShowsAttempts(currentTarget.open)}>
          <summary>Recent attempts</summary>
          {showsAttempts && <Attempts subscriptionId={subscriptionId} />}
        </details>
      )}
    </li>
  );
}

function Attempts({ subscriptionId }: { subscriptionId: string }) {
  const api = useAccount().client.api.subscription;
  const { data, error, isPending } = usePolled(["webhooks", { attemptsOf: subscriptionId }], (options) =>
    api.listWebhookAttempts({ subscriptionId }, options),
  );
  return (
    <>
      <Problem error={error} />
      {isPending && <Loading />}
      {data?.attempts.length === 0 && <p className="muted">Nothing has been sent yet.</p>}
      <ol className="attempts">
        {data?.attempts.map((attempt) => (
          <Attempt key={`${attempt.deliveryId} ${attempt.time?.seconds} ${attempt.time?.nanos}`} attempt={attempt} />
        ))}
      </ol>
    </>
  );
}

function Attempt({ attempt: { type, error, status, time, duration } }: { attempt: WebhookAttempt }) {
  return (
    <li className={error ? "failed" : ""} title={status ? `Status of the answer: ${status}` : undefined}>
      {error ? <CircleAlert /> : <CircleCheck />}
      <span className="grow">
        <span className="named">{eventName(type)}.</span>{" "}
        {error
          ? failureInWords(error)
          : `Delivered in ${Math.max(1, Math.round(duration ? durationMs(duration) : 0))} ms.`}
      </span>
      <Age time={time} />
    </li>
  );
}
