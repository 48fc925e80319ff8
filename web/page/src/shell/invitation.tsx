import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { useAccount } from "../account";
import logo from "../logo.svg";
import { forgetInvitation, joinByInvitation } from "../session";
import { Button } from "../ui/buttons";
import { Form } from "../ui/form";
import { Problem } from "../ui/states";
import { boardPath } from "../urls";
import { useTitle } from "./screen";

/** Asks a signed-in user to accept an invitation. Opening a link is not consent, since joining shows them to others. */
export function Invitation({ code }: { code: string }) {
  useTitle("Invitation");
  const { user, client } = useAccount();
  const [, navigate] = useLocation();
  const accept = useMutation({
    mutationFn: async () => {
      const { invitation } = await client.api.invitation.acceptInvitation({ code });
      navigate(invitation?.boardId ? boardPath(invitation.boardId) : "/");
      await forgetInvitation();
    },
  });
  return (
    <main className="sign-in">
      <div className="panel stack">
        <img src={logo} alt="" width={44} height={44} />
        <h1>You are invited</h1>
        <p>
          You are signed in as <bdi>{user.name}</bdi>.
        </p>
        <Problem error={accept.error} />
        <Button className="primary" disabled={accept.isPending} onClick={() => accept.mutate()}>
          Accept the invitation
        </Button>
        <Button onClick={forgetInvitation}>Not now</Button>
      </div>
    </main>
  );
}

/** Makes an account for someone who has an invitation. */
export function Join({ code }: { code: string }) {
  const join = useMutation({ mutationFn: (name: string) => joinByInvitation(code, name) });
  return (
    <Form onSubmit={(field) => join.mutate(field("name"))}>
      <label className="field">
        <span>Your name</span>
        <input name="name" required maxLength={256} autoComplete="name" />
      </label>
      <Problem error={join.error} />
      <Button type="submit" className="primary" disabled={join.isPending}>
        Accept the invitation
      </Button>
    </Form>
  );
}
