import type { ReactNode } from "react";

interface Props {
  className?: string;
  /** `field` returns the trimmed value of the field with the given name. */
  onSubmit(field: (name: string) => string, form: HTMLFormElement): void;
  children: ReactNode;
}

export function Form({ className = "stack", onSubmit, children }: Props) {
  return (
    <form
      className={className}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => String(data.get(name) ?? "").trim(), event.currentTarget);
      }}
    >
      {children}
    </form>
  );
}

export function Options({ of }: { of: Iterable<readonly [string | number, string]> }) {
  return [...of].map(([value, name]) => (
    <option key={value} value={value}>
      {name}
    </option>
  ));
}

/** A ref for the first field of a form that takes the place of the button that opened it. */
export const focusOnMount = (field: HTMLInputElement | null) => field?.focus();
