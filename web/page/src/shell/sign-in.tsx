import { LogIn } from "lucide-react";
import logo from "../logo.svg";
import { providerUrl, type Session } from "../session";
import { Problem } from "../ui/states";
import { Join } from "./invitation";
import { useTitle } from "./screen";

export function SignIn({ session: { oidc, linkRefused, invitation } }: { session: Session }) {
  useTitle("Sign in");
  return (
    <main className="sign-in">
      <div className="panel stack">
        <img src={logo} alt="" width={44} height={44} />
        <h1>{invitation ? "You are invited" : "Sign in to boardlog"}</h1>
        {invitation && !oidc && <Join code={invitation} />}
        <Problem error={linkRefused && "This login link has expired or was already used. Each works once."} />
        {oidc && (
          <a className="button primary" href={providerUrl()}>
            <LogIn /> Continue with single sign-on
          </a>
        )}
        <p className="muted">
          {oidc || invitation ? "Or open" : "Open"} a login link. Each works once, within 15 minutes. Ask an operator
          for one in your name. They can make it under Members on one of your boards, or with:
        </p>
        <pre>boardlog user login-link YOUR_EMAIL</pre>
        <small className="muted">If you run this server, it printed your own link as it started.</small>
      </div>
    </main>
  );
}
