import { Cell } from "../cell";

export interface Toast {
  readonly text: string;
  readonly action?: { readonly name: string; run(): void };
}

export const toasts = new Cell<Toast | undefined>(undefined);

/** Says where something went. It is shown beside a toast, which would otherwise replace it. Its sender takes it away. */
export const hints = new Cell<Toast | undefined>(undefined);

let timer = 0;

/** Shows a message for a few seconds, replacing any previous message. */
export function toast(text: string, action?: Toast["action"]): Toast {
  const shown = { text, action };
  toasts.set(shown);
  clearTimeout(timer);
  timer = setTimeout(() => dismissToast(), 6000);
  return shown;
}

/** Takes a message away, unless another has replaced it. */
export function dismissToast(shown = toasts.current): void {
  if (shown === toasts.current) {
    toasts.set(undefined);
  }
}
