import { type User, UserSchema } from "@boardlog/client/api";
import { fromJson } from "@bufbuild/protobuf";
import { useQuery } from "@tanstack/react-query";
import { queries, sessionKey } from "./queries";
import { toast } from "./shell/toast";
import { serverUrl } from "./urls";

export interface Session {
  readonly user?: User;
  /** Whether the server signs people in through OpenID Connect. */
  readonly oidc: boolean;
  /** Whether the page was opened by a login link that no longer works. */
  readonly linkRefused?: boolean;
  /** The code of an invitation that this tab was opened with, until it is accepted or put aside. */
  readonly invitation?: string;
}

// All tabs share one cookie, so every tab must be notified when the signed-in user changes.
const tabs = new BroadcastChannel("boardlog-session");
const recheck = () => queries.invalidateQueries({ queryKey: sessionKey });
tabs.onmessage = recheck;
addEventListener("hashchange", recheck);

// The code is kept in the tab's storage, so that it survives a sign-in at the identity provider.
const invitationKey = "boardlog-invitation";

let linkRefused = false;
let announced = "";

async function call(method: string, body?: object): Promise<Response> {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`${serverUrl}/v1/session`, { method, headers, body: body && JSON.stringify(body) });
  if (response.status >= 500 || response.status === 429) {
    throw new Error(`the server answered with status ${response.status}`);
  }
  return response;
}

async function readSession(): Promise<Session> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [code, invitation] = [fragment.get("login"), fragment.get("invitation")];
  if (invitation) {
    sessionStorage.setItem(invitationKey, invitation);
  }
  if (code) {
    linkRefused = !(await call("POST", { code })).ok;
  }
  if (code || invitation) {
    history.replaceState(null, "", location.pathname + location.search);
  }
  const answer = await (await call("GET")).json();
  const user = answer.user && fromJson(UserSchema, answer.user, { ignoreUnknownFields: true });
  if (linkRefused && user) {
    toast(`That login link has expired or was already used. You are still signed in as ${user.name}.`);
    linkRefused = false;
  }
  if (announced !== (user?.id ?? "")) {
    announced = user?.id ?? "";
    tabs.postMessage(null);
  }
  return { user, oidc: !!answer.oidc, linkRefused, invitation: sessionStorage.getItem(invitationKey) ?? undefined };
}

export async function forgetInvitation(): Promise<void> {
  sessionStorage.removeItem(invitationKey);
  await recheck();
}

/** Makes an account with an invitation, and signs in to it. */
export async function joinByInvitation(invitation: string, name: string): Promise<void> {
  const response = await call("POST", { invitation, name });
  if (!response.ok) {
    throw new Error((await response.json()).message);
  }
  await forgetInvitation();
}

export function useSession() {
  return useQuery({ queryKey: sessionKey, queryFn: readSession, retry: true, retryDelay: 2000 });
}

export async function endSession(): Promise<void> {
  const response = await call("DELETE");
  if (!response.ok) {
    throw new Error((await response.json()).message);
  }
  await recheck();
}

export function providerUrl(): string {
  return `${serverUrl}/v1/login?${new URLSearchParams({ next: location.pathname + location.search })}`;
}
