import * as RadixDialog from "@radix-ui/react-dialog";
import * as RadixPopover from "@radix-ui/react-popover";
import { type LucideIcon, X } from "lucide-react";
import { type ReactElement, type ReactNode, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { Button, IconButton } from "./buttons";

/** Escape in an editor closes only the editor, and not the dialog or popover around it. */
function spareEditors(event: KeyboardEvent): void {
  if ((event.target as Element).closest("[data-editor]")) {
    event.preventDefault();
  }
}

/** The fields whose text would be lost with their dialog. Editors and drafts keep their own. */
const unkeptFields =
  ":is(textarea, input:is(:not([type]), [type=text], [type=email], [type=url])):not([data-draft], [data-editor], [data-editor] *)";

/**
 * Handles a click outside a dialog. It stays open after a click on a notice or on another dialog, and while closing
 * it would lose typed text. Any other click saves the line being edited and then closes the dialog.
 */
function leave(event: Event, typedIn: Set<HTMLInputElement>): void {
  const losesText = [...typedIn].some(
    (field) => field.isConnected && field.value.trim() && field.matches(unkeptFields),
  );
  if (losesText || (event.target as Element).closest(".notice, .dialog")) {
    event.preventDefault();
  } else {
    document.querySelector<HTMLElement>("[data-editor]:focus")?.blur();
  }
}

/** Holds the notices. A dialog keeps the focus inside itself, so this moves into whichever dialog is on top. */
const notices = document.body.appendChild(document.createElement("div"));
const noticeSlots: HTMLElement[] = [];

// The dialog does not see keys that are pressed in a notice, so it cannot send Tab back to its first button.
notices.addEventListener("keydown", (event) => {
  const dialog = notices.closest(".dialog");
  const last = [...notices.querySelectorAll("button:enabled")].at(-1);
  if (dialog && event.key === "Tab" && !event.shiftKey && event.target === last) {
    event.preventDefault();
    dialog.querySelector<HTMLElement>("a, button")?.focus();
  }
});

function holdNotices(slot: HTMLDivElement): () => void {
  noticeSlots.push(slot);
  slot.append(notices);
  return () => {
    noticeSlots.splice(noticeSlots.indexOf(slot), 1);
    (noticeSlots.at(-1) ?? document.body).append(notices);
  };
}

/** Shows its children where the keyboard can reach them, even while a dialog is open. */
export function Notices({ children }: { children: ReactNode }) {
  return createPortal(children, notices);
}

interface DialogProps {
  title: ReactNode;
  shape?: "narrow" | "wide" | "drawer";
  onClose(): void;
  children: ReactNode;
}

/**
 * A modal dialog. It does not use Radix's overlay, because the overlay adds a style element that the page's
 * Content-Security-Policy forbids.
 */
export function Dialog({ title, shape = "narrow", onClose, children }: DialogProps) {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  const content = useRef<HTMLDivElement>(null);
  const [typedIn] = useState(() => new Set<HTMLInputElement>());
  return (
    <RadixDialog.Root open onOpenChange={onClose}>
      <RadixDialog.Portal>
        <div className={`backdrop for-${shape}`}>
          <RadixDialog.Content
            ref={content}
            className={`dialog ${shape}`}
            aria-describedby={undefined}
            onEscapeKeyDown={spareEditors}
            onInput={({ target }) => typedIn.add(target as HTMLInputElement)}
            onInteractOutside={(event) => leave(event, typedIn)}
            onOpenAutoFocus={(event) => {
              event.preventDefault();
              (content.current?.querySelector<HTMLElement>("[data-first]") ?? content.current)?.focus();
            }}
            onCloseAutoFocus={() => opener?.focus()}
          >
            <div className="dialog-head">
              <RadixDialog.Title>{title}</RadixDialog.Title>
              <IconButton icon={X} label="Close" onClick={onClose} />
            </div>
            <div className="dialog-body">{children}</div>
            <div ref={holdNotices} />
          </RadixDialog.Content>
        </div>
      </RadixDialog.Portal>
    </RadixDialog.Root>
  );
}

export function Popover({ label, trigger, children }: { label: string; trigger: ReactElement; children: ReactNode }) {
  return (
    <RadixPopover.Root>
      <RadixPopover.Trigger asChild>{trigger}</RadixPopover.Trigger>
      <RadixPopover.Portal>
        <RadixPopover.Content
          className="popover"
          aria-label={label}
          align="start"
          sideOffset={6}
          collisionPadding={8}
          onEscapeKeyDown={spareEditors}
        >
          {children}
        </RadixPopover.Content>
      </RadixPopover.Portal>
    </RadixPopover.Root>
  );
}

/** Makes a click on its child close the surrounding popover. */
export function Closes({ children }: { children: ReactElement }) {
  return <RadixPopover.Close asChild>{children}</RadixPopover.Close>;
}

export function MenuItem(props: { icon: LucideIcon; onClick(): void; disabled?: boolean; children: ReactNode }) {
  return (
    <Closes>
      <Button className="quiet menu-item" {...props} />
    </Closes>
  );
}
