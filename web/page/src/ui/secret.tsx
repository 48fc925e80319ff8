import { Copy } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { toast } from "../shell/toast";
import { Button } from "./buttons";

const reveal = (box: HTMLElement | null) => box?.scrollIntoView({ block: "nearest" });

/** Shows a token, secret or link that the server gives only once. */
export function Secret({ label, value, children }: { label: string; value: string; children: ReactNode }) {
  const field = useRef<HTMLInputElement>(null);
  const copy = async () => {
    field.current?.select();
    try {
      await navigator.clipboard.writeText(value);
      toast("Copied.");
    } catch {
      toast("The browser does not let this page copy. The text is selected, so you can copy it yourself.");
    }
  };
  return (
    <div ref={reveal} key={value} className="secret stack tight" role="status">
      <p>{children}</p>
      <div className="row">
        <input
          ref={field}
          className="grow"
          readOnly
          aria-label={label}
          value={value}
          onFocus={({ target }) => target.select()}
        />
        <Button icon={Copy} onClick={copy}>
          Copy
        </Button>
      </div>
    </div>
  );
}
