import { type User, UserSchema } from "@boardlog/client/api";
import { fromJson } from "@bufbuild/protobuf";
import { useQuery } from "@tanstack/react-query";
import { queries, sessionKey } from "./queries";
import { serverUrl } from "./urls";

export interface Session {
  readonly user?: User;
  /** Whether the server signs people in through OpenID Connect. */
  readonly oidc: boolean;
  /** Whether the page was opened by a login link that no longer works. */
  readonly linkRefused?: boolean;
}

// All tabs share one cookie, so every tab must be notified when the signed-in user changes.
const tabs = new BroadcastChannel("boardlog-session");
const recheck = () => queries.invalidateQueries({ queryKey: sessionKey });
tabs.onmessage = recheck;
addEventListener("hashchange", recheck);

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
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (code) {
    linkRefused = !(await call("POST", { code })).ok;
    history.replaceState(null, "", location.pathname + location.search);
  }
  const answer = await (await call("GET")).json();
  const user = answer.user && fromJson(UserSchema, answer.user, { ignoreUnknownFields: true });
  linkRefused &&= !user;
  if (announced !== (user?.id ?? "")) {
    announced = user?.id ?? "";
    tabs.postMessage(null);
  }
  return { user, oidc: !!answer.oidc, linkRefused };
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
