// What the page needs to start without the server: its own files, and who was signed in.

import { UserSchema } from "@boardlog/client/api";
import { fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { useEffect, useMemo, useState } from "react";
import { type Session, useSession } from "./session";
import { basePath } from "./urls";

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string };
}

const userKey = `user ${basePath}`;
const patienceMs = 3000;

/** Installs the service worker. Browsers allow one only over HTTPS or on localhost. */
export function installServiceWorker(): void {
  const url = `${basePath}/service-worker.js`;
  const { trustedTypes } = globalThis as { trustedTypes?: TrustedTypes };
  const trusted = trustedTypes?.createPolicy("service-worker", { createScriptURL: () => url }).createScriptURL(url);
  navigator.serviceWorker
    ?.register(trusted ?? url)
    .catch((error) => console.warn("The page will not load offline.", error));
}

/**
 * Returns the session. While the server cannot say who is signed in, it returns the user who last was. That shows
 * only what this device has stored for them: the server still checks every request.
 */
export function useSessionOrLast(): { session?: Session; unanswered: boolean } {
  const { data, failureCount } = useSession();
  const [slow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), patienceMs);
    return () => clearTimeout(timer);
  }, []);
  useEffect(() => {
    if (data?.user) {
      localStorage.setItem(userKey, toJsonString(UserSchema, data.user));
    } else if (data) {
      localStorage.removeItem(userKey);
    }
  }, [data]);
  const unanswered = !data && (failureCount > 0 || slow);
  const last = useMemo(() => (unanswered ? lastSession() : undefined), [unanswered]);
  return { session: data ?? last, unanswered };
}

function lastSession(): Session | undefined {
  const text = localStorage.getItem(userKey);
  // A login link or an invitation may be for someone else, so it has to wait for the server.
  if (!text || /\b(login|invitation)=/.test(location.hash)) {
    return undefined;
  }
  return { user: fromJsonString(UserSchema, text, { ignoreUnknownFields: true }), oidc: false };
}
