import { useMutation } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, useState } from "react";
import { Button } from "./buttons";
import { Form } from "./form";
import { Dialog } from "./layers";
import { Problem } from "./states";

interface Props {
  /** The words on the button, and on the one that confirms. */
  verb: string;
  /** With an icon, the button shows no words. */
  button?: ComponentProps<typeof Button>;
  question: string;
  /** A text that the user has to type first. */
  proof?: string;
  onConfirm(): Promise<unknown>;
  /** What will follow. */
  children: ReactNode;
}

/** A button for something that cannot be undone. It asks first. */
export function Confirm({ button, ...props }: Props) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button className="quiet" {...button} onClick={() => setAsking(true)}>
        {!button?.icon && props.verb}
      </Button>
      {asking && <Question {...props} onClose={() => setAsking(false)} />}
    </>
  );
}

function Question({ verb, question, proof, onConfirm, onClose, children }: Props & { onClose(): void }) {
  const [typed, setTyped] = useState("");
  const confirm = useMutation({ mutationFn: () => onConfirm().then(onClose) });
  const proven = typed.trim() === (proof ?? "").trim();
  return (
    <Dialog title={question} onClose={onClose}>
      <Form onSubmit={() => proven && confirm.mutate()}>
        <p>{children}</p>
        {proof !== undefined && (
          <label className="field">
            <span>To confirm, type its name</span>
            <input value={typed} autoComplete="off" data-first onChange={({ target }) => setTyped(target.value)} />
          </label>
        )}
        <Problem error={confirm.error} />
        <div className="row end">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" className="primary danger" disabled={!proven || confirm.isPending}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
