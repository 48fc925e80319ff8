import { type Client, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import * as api from "./api.js";
import type { Network } from "./network.js";
import { fetchChecked } from "./proxy-errors.js";

/** The API's services. They add the token to each call, and do not retry. */
export interface Services {
  readonly admin: Client<typeof api.AdminService>;
  readonly audit: Client<typeof api.AuditService>;
  readonly backup: Client<typeof api.BackupService>;
  readonly board: Client<typeof api.BoardService>;
  readonly import: Client<typeof api.ImportService>;
  readonly invitation: Client<typeof api.InvitationService>;
  readonly notification: Client<typeof api.NotificationService>;
  readonly presence: Client<typeof api.PresenceService>;
  readonly query: Client<typeof api.QueryService>;
  readonly recovery: Client<typeof api.RecoveryService>;
  readonly replay: Client<typeof api.ReplayService>;
  readonly rule: Client<typeof api.RuleService>;
  readonly subscription: Client<typeof api.SubscriptionService>;
  readonly tenant: Client<typeof api.TenantService>;
  readonly user: Client<typeof api.UserService>;
  readonly workspace: Client<typeof api.WorkspaceService>;
}

/** The settings and services that all parts of one client share. */
export interface Context {
  /** The server's URL, with no trailing slash. */
  readonly url: string;
  /** Returns "" if the browser's cookie is used instead of a token. */
  readonly token: () => Promise<string>;
  /** The user whose session the cookie must hold. Empty if any will do. */
  readonly userId: string;
  readonly services: Services;
  readonly network: Network;
  readonly timeoutMs: number;
  readonly minBackoffMs: number;
  readonly maxBackoffMs: number;
}

type Caller = Pick<Context, "token" | "userId">;

/** Returns the headers that say who makes a request. With the cookie, they keep it from acting as another user. */
export async function credentialsOf({ token, userId }: Caller): Promise<Record<string, string>> {
  const bearer = await token();
  if (bearer) {
    return { Authorization: `Bearer ${bearer}` };
  }
  return userId ? { "Boardlog-Session-User": userId } : {};
}

/** Makes a query that names no position wait for every write that came before it. */
const askForCurrent: Interceptor = (next) => (request) =>
  !request.stream && "minPosition" in request.message && !request.message.minPosition
    ? next({ ...request, message: { ...request.message, minPosition: "now" } as typeof request.message })
    : next(request);

export function connectServices(url: string, caller: Caller, currentQueries: boolean): Services {
  const authorize: Interceptor = (next) => async (request) => {
    for (const [name, value] of Object.entries(await credentialsOf(caller))) {
      request.header.set(name, value);
    }
    return next(request);
  };
  const transport = createConnectTransport({
    baseUrl: url,
    useBinaryFormat: true,
    interceptors: currentQueries ? [authorize, askForCurrent] : [authorize],
    fetch: fetchChecked,
  });
  return {
    admin: createClient(api.AdminService, transport),
    audit: createClient(api.AuditService, transport),
    backup: createClient(api.BackupService, transport),
    board: createClient(api.BoardService, transport),
    import: createClient(api.ImportService, transport),
    invitation: createClient(api.InvitationService, transport),
    notification: createClient(api.NotificationService, transport),
    presence: createClient(api.PresenceService, transport),
    query: createClient(api.QueryService, transport),
    recovery: createClient(api.RecoveryService, transport),
    replay: createClient(api.ReplayService, transport),
    rule: createClient(api.RuleService, transport),
    subscription: createClient(api.SubscriptionService, transport),
    tenant: createClient(api.TenantService, transport),
    user: createClient(api.UserService, transport),
    workspace: createClient(api.WorkspaceService, transport),
  };
}
